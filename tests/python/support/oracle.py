"""Runs one Python function both as a kernel and under CPython, and compares the results."""

import itertools

import numpy as np

import cudapy as cp

DTYPES = tuple(np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split())
MOST_RESULTS = 96


def flatten(value):
    if not isinstance(value, tuple):
        return (value,)
    flat = ()
    for item in value:
        flat += flatten(item)
    return flat


def _apply(function, raw, codes, *columns):
    if cp.idx >= raw.shape[1]:
        return
    results = flatten(function(*(column[cp.idx] for column in columns)))
    for k, result in enumerate(results):
        raw[k].view(cp.typeof(result))[cp.idx] = result
        if cp.idx == 0:
            codes[k] = sum(code for code, dtype in enumerate(DTYPES) if dtype == cp.typeof(result))


def run(function, *columns, **options):
    """One thread calls `function` for each row. Gives an array, of the kernel's type, for each result."""
    columns = [np.asarray(column) for column in columns]
    count = len(columns[0]) if columns else 1
    raw = np.zeros((MOST_RESULTS, count), np.complex128)
    codes = np.full(MOST_RESULTS, -1)
    cp.kernel(**options)(_apply)(count)(function, raw, codes, *columns)
    return [raw[k].view(DTYPES[code])[:count] for k, code in enumerate(codes) if code >= 0]


def values(function, *arguments, **options):
    """The results of one call, as Python numbers."""
    return tuple(result.item() for result in run(function, *([x] for x in arguments), **options))


def types(function, *arguments):
    """The names of the results' types, separated by spaces."""
    return " ".join(result.dtype.name for result in run(function, *([x] for x in arguments)))


def pairs(first, second):
    """Two columns that hold every combination."""
    first, second = np.asarray(first), np.asarray(second)
    rows = np.array(list(itertools.product(range(len(first)), range(len(second)))))
    return first[rows[:, 0]], second[rows[:, 1]]


def _as_python(x):
    return x.item() if x.dtype.kind in "biu" else x


def _fit(value, dtype):
    if dtype.kind in "iu" and isinstance(value, int) and dtype.itemsize == 8:
        return np.uint64(value % 2**64).astype(dtype)
    return value


def check(function, *columns, ulps=0, **options):
    """The kernel must agree with CPython, which sees integers as Python's and floats as NumPy's."""
    columns = [np.asarray(column) for column in columns]
    actual = run(function, *columns, fma=False, **options)
    with np.errstate(all="ignore"):
        rows = [flatten(function(*map(_as_python, row))) for row in list(zip(*columns, strict=True)) or [()]]
        assert len(actual) == len(rows[0])
        for k, result in enumerate(actual):
            expected = np.array([_fit(row[k], result.dtype) for row in rows])
            if result.dtype.kind in "biu":
                np.testing.assert_array_equal(result, expected, f"result {k}")
            elif ulps:
                limits = np.finfo(result.dtype)
                np.testing.assert_allclose(
                    result,
                    expected.astype(result.dtype),
                    ulps * limits.eps,
                    limits.tiny,
                    err_msg=f"result {k}",
                )
            else:
                np.testing.assert_array_equal(result, expected.astype(result.dtype), f"result {k}")
