"""Reductions in one thread. `small.fold(shape, step, state)` is `state = step(state, position)` in C order."""

import numpy as np

import cudapy as cp
from cudapy import _small as small

# A long sum of floats is a sum of such runs, which keeps its error near that of NumPy's pairwise one.
RUN = 128


@small.offers("cudapy._small.along")
def along(array, axis, keepdims, reduce):
    """Applies `reduce` to each part of the array that those axes span."""
    a = small.with_axes(array)
    given = tuple(range(a.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = tuple(small.axis(each, a.ndim) for each in given)
    kept = tuple(k for k in range(a.ndim) if k not in axes)
    if len(kept) == 0:
        return np.full((1,) * a.ndim, reduce(a)) if keepdims else reduce(a)
    moved = a.transpose(kept + axes)
    result = small.tabulate(moved.shape[: len(kept)], lambda at, x: reduce(small.at(x, at)), moved)
    return result[tuple(None if k in axes else slice(None) for k in range(a.ndim))] if keepdims else result


@small.offers("cudapy._small.summed_type")
def summed_type(dtype):
    if dtype.kind in "biu":
        return cp.uint64 if dtype.kind == "u" else cp.int64
    return dtype


@small.offers("cudapy._small.inexact_type")
def inexact_type(dtype):
    return cp.float64 if dtype.kind in "biu" else dtype


@small.offers("cudapy._small.working_type")
def working_type(dtype):
    return cp.float32 if dtype.kind == "f" and dtype.itemsize == 2 else summed_type(dtype)


@small.offers("cudapy._small.total")
def total(shape, dtype, factors):
    """The sum of `factors(position)`, each a tuple of one number, or of two that are multiplied."""
    work = working_type(dtype)

    def add(partial, at):
        term = tuple(work(dtype(factor)) for factor in factors(at))
        if partial is None:
            return term[0] if len(term) == 1 else term[0] * term[1]
        return partial + term[0] if len(term) == 1 else small.multiply_add(term[0], term[1], partial)

    def add_row(partial, row):
        for start in range(0, shape[-1], RUN):
            run = work(0)
            for k in range(start, min(start + RUN, shape[-1])):
                run = add(run, (*row, k))
            partial += run
        return partial

    small.prefer_constants(shape)
    if small.is_small(shape) and 0 not in shape:
        return dtype(small.fold(shape, add, None))
    if work.kind in "iu" or small.is_small(shape[-1]):
        return dtype(small.fold(shape, add, work(0)))
    return dtype(small.fold(shape[:-1], add_row, work(0)))


def sum_of(a, dtype):
    return total(a.shape, dtype, lambda at: (small.at(a, at),))


@small.offers("numpy.sum _array.sum")
def sum(a, axis=None, dtype=None, *, keepdims=False):
    return along(
        a, axis, keepdims, lambda x: sum_of(x, summed_type(x.dtype) if dtype is None else np.dtype(dtype))
    )


@small.offers("numpy.prod _array.prod")
def prod(a, axis=None, dtype=None, *, keepdims=False):
    def reduce(x):
        kind = summed_type(x.dtype) if dtype is None else np.dtype(dtype)
        work = working_type(kind)
        return kind(small.fold(x.shape, lambda partial, at: partial * work(small.at(x, at)), work(1)))

    return along(a, axis, keepdims, reduce)


def mean_of(a, dtype):
    kind = inexact_type(a.dtype) if dtype is None else np.dtype(dtype)
    return kind(sum_of(a, working_type(kind)) / a.size)


@small.offers("numpy.mean _array.mean")
def mean(a, axis=None, dtype=None, *, keepdims=False):
    return along(a, axis, keepdims, lambda x: mean_of(x, dtype))


@small.offers("numpy.average")
def average(a, axis=None, weights=None):
    if weights is None:
        return mean(a, axis)
    x, w = np.asarray(a), np.asarray(weights)
    if w.ndim != x.ndim:
        w = w[(..., *(None,) * (x.ndim - 1 - small.axis(axis, x.ndim)))]
    dtype = inexact_type(np.result_type(x, w))
    scale = sum(np.broadcast_to(w, x.shape), axis, dtype)
    if np.any(scale == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return sum(np.asarray(x, dtype) * w, axis) / scale


@small.offers("cudapy._small.squared_distance")
def squared_distance(a, centre, dtype):
    """`dtype` is real. The centre is a number, or None."""

    def factors(at):
        x = small.at(a, at) if centre is None else small.at(a, at) - centre
        return (x.real * x.real + x.imag * x.imag,) if a.dtype.kind == "c" else (x, x)

    return total(a.shape, dtype, factors)


@small.offers("numpy.var _array.var")
def var(a, axis=None, *, ddof=0, keepdims=False):
    def reduce(x):
        kind = inexact_type(x.dtype)
        centre = mean_of(x, working_type(kind))
        squares = squared_distance(x, centre, cp.typeof(centre.real))
        return cp.typeof(kind(0).real)(squares / max(x.size - ddof, 0))

    return along(a, axis, keepdims, reduce)


@small.offers("numpy.std _array.std")
def std(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def first_of(a):
    if a.size == 0:
        raise ValueError("an array with no elements has no minimum or maximum")
    return small.at(a, (0,) * a.ndim)


@small.offers("cudapy._small.extreme")
def extreme(a, better, initial):
    start = first_of(a) if initial is None else a.dtype(initial)
    return small.fold(a.shape, lambda best, at: a.dtype(better(best, small.at(a, at))), start)


@small.offers("numpy.min _array.min numpy.amin")
def amin(a, axis=None, *, keepdims=False, initial=None):
    return along(a, axis, keepdims, lambda x: extreme(x, np.minimum, initial))


@small.offers("numpy.max _array.max numpy.amax")
def amax(a, axis=None, *, keepdims=False, initial=None):
    return along(a, axis, keepdims, lambda x: extreme(x, np.maximum, initial))


@small.offers("numpy.ptp")
def ptp(a, axis=None, *, keepdims=False):
    return along(a, axis, keepdims, lambda x: x.dtype(amax(x) - amin(x)))


def place_of_extreme(a, is_better):
    """The first nan wins."""

    def step(state, at):
        best, place, count = state
        x = small.at(a, at)
        wins = is_better(x, best) | ((x != x) & (best == best))
        return np.where(wins, x, best), np.where(wins, count, place), count + 1

    return cp.int64(small.fold(a.shape, step, (first_of(a), 0, 0))[1])


@small.offers("numpy.argmin _array.argmin")
def argmin(a, axis=None, *, keepdims=False):
    return along(a, axis, keepdims, lambda x: place_of_extreme(x, np.less))


@small.offers("numpy.argmax _array.argmax")
def argmax(a, axis=None, *, keepdims=False):
    return along(a, axis, keepdims, lambda x: place_of_extreme(x, np.greater))


@small.offers("numpy.any _array.any")
def any(a, axis=None, *, keepdims=False):
    def reduce(x):
        return small.fold(x.shape, lambda found, at: found | bool(small.at(x, at)), False)

    return along(a, axis, keepdims, reduce)


@small.offers("numpy.all _array.all")
def all(a, axis=None, *, keepdims=False):
    def reduce(x):
        return small.fold(x.shape, lambda holds, at: holds & bool(small.at(x, at)), True)

    return along(a, axis, keepdims, reduce)


@small.offers("numpy.count_nonzero")
def count_nonzero(a, axis=None, *, keepdims=False):
    return along(a, axis, keepdims, lambda x: total(x.shape, cp.int64, lambda at: (bool(small.at(x, at)),)))


@small.offers("numpy.allclose")
def allclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False):
    return all(np.isclose(np.asarray(a), np.asarray(b), rtol=rtol, atol=atol, equal_nan=equal_nan))


@small.offers("numpy.array_equal")
def array_equal(a1, a2):
    return np.shape(a1) == np.shape(a2) and all(np.asarray(a1) == np.asarray(a2))


@small.offers("cudapy._small.accumulated")
def accumulated(a, axis, dtype, combine):
    source = np.ravel(a) if axis is None else np.asarray(a)
    result = np.array(source, summed_type(source.dtype) if dtype is None else dtype)
    place = small.axis(0 if axis is None else axis, result.ndim)

    def step(_, at):
        if at[place] > 0:
            earlier = result[(*at[:place], at[place] - 1, *at[place + 1 :])]
            result[at] = result.dtype(combine(earlier, result[at]))

    small.fold(result.shape, step, None)
    return result


@small.offers("numpy.cumsum _array.cumsum")
def cumsum(a, axis=None, dtype=None):
    return accumulated(a, axis, dtype, np.add)


@small.offers("numpy.cumprod _array.cumprod")
def cumprod(a, axis=None, dtype=None):
    return accumulated(a, axis, dtype, np.multiply)
