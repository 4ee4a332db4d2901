"""Seeded arrays of any dtype and layout, and their comparison with NumPy's results."""

import numpy as np

import cudapy as cp


def values(rng, shape, dtype):
    """Integers cover their whole range, so that they wrap."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    numbers = rng.normal(size=shape) * 3
    return np.asarray(numbers + 1j * rng.normal(size=shape) if dtype.kind == "c" else numbers, dtype)


def scattered(rng, host):
    """A device array with the same elements, whose axes are shuffled, reversed or strided in memory."""
    order = rng.permutation(host.ndim)
    steps = rng.choice([1, 1, -1, 2], host.ndim)
    base = cp.empty(
        [host.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)], host.dtype
    )
    view = base[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))
    view[...] = host
    return view


def assert_matches(result, expected, ulps=0):
    """`result` is a device array with NumPy's dtype, shape and values."""
    assert isinstance(result, cp.CudaArray)
    expected = np.asarray(expected)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    if ulps and expected.dtype.kind in "fc":
        tolerance = ulps * float(np.finfo(expected.dtype).eps)
        np.testing.assert_allclose(result.numpy(), expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(result.numpy(), expected)
