import copy
import functools

import numpy as np
import pytest

import cudapy as cp


def _to_host(value):
    if isinstance(value, tuple):
        return tuple(map(_to_host, value))
    return value.numpy() if isinstance(value, cp.CudaArray) else value


def _assert_same(actual, expected, rtol):
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            _assert_same(*pair, rtol)
    elif expected is None:
        assert actual is None
    elif rtol and np.asarray(expected).dtype.kind in "fc":
        np.testing.assert_allclose(actual, np.asarray(expected), rtol, rtol, strict=True)
    else:
        np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)


@pytest.fixture
def jit(device):
    """On the CPU, `tuning="gpu"` keeps host and device copies apart, as on a GPU."""
    return functools.partial(cp.jit, tuning="gpu" if device == "cpu" else None)


@pytest.fixture
def check():
    """Compares a function's result, and what it does to its arguments, with Python's, on both sorts of array."""

    def compare(function, *arguments, rtol=0, jit=cp.jit):
        compiled = function if isinstance(function, cp.JitFunction) else jit(function)
        wanted = copy.deepcopy(arguments)
        with np.errstate(all="ignore"):
            expected = compiled.py_func(*wanted)
        for place in (np.copy, cp.asarray):
            given = tuple(place(each) if isinstance(each, np.ndarray) else each for each in arguments)
            _assert_same(_to_host(compiled(*given)), expected, rtol)
            _assert_same(_to_host(given), wanted, rtol)

    return compare


@pytest.fixture
def rng():
    return np.random.default_rng(6)
