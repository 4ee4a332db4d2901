"""Means, spreads and correlations, and the reductions that leave out NaNs."""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.axes import axes_of, delivered, moved_back, reduced_shape, shaped
from cudapy._library.folds import add_totals, value_of, zero_total
from cudapy._library.reducing import reduce
from cudapy._library.reductions import count_along, masked, pair, reduced_operand, same, working_dtype
from cudapy._library.shapes import of_rank


def inexact_dtype(a, dtype):
    return np.dtype(dtype if dtype is not None else a.dtype if a.dtype.kind in "fc" else cp.float64)


def add_both(totals, more):
    return add_totals(totals[0], more[0]), add_totals(totals[1], more[1])


def quotient(total, count):
    return (
        complex(np.divide(total.real, count), np.divide(total.imag, count))
        if total.dtype.kind == "c"
        else np.divide(total, count)
    )


def averaged(x, axis, keepdims, where, ddof, finish, dtype):
    """`finish` of the sum over the count less `ddof`, in one pass."""
    zero, count = zero_total(np.result_type(x.dtype, 1.0)), count_along(x, axis)

    def divided(total, count):
        return finish(quotient(value_of(total), max(count - float(ddof), 0.0)))

    if isinstance(where, bool) and where:
        return reduce(x, axis, keepdims, add_totals, zero, lambda total: divided(total, count), dtype)
    pairs = jit.elementwise(pair, masked(x, where, x.dtype(0)), np.asarray(where, cp.bool_))
    return reduce(pairs, axis, keepdims, add_both, (zero, 0), lambda totals: divided(*totals), dtype)


@jit.offers("numpy.mean _array.mean")
def mean(a, axis=None, dtype=None, out=None, keepdims=False, *, where=True):
    x, along = reduced_operand(a, axis)
    result = inexact_dtype(x, dtype)
    return delivered(averaged(np.asarray(x, result), along, keepdims, where, 0, same, result), out)


def squared_size(x):
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def add_moments(total, more):
    """A total is a count, the first element, and the sums of the differences from that and of their squares.

    In float64, what those sums lose when the mean is taken out is far below the rounding of a float32.
    """
    count, origin, first, second = total
    if not isinstance(more, tuple):
        origin = np.where(count == 0, cp.float64(more), origin)
        offset = more - origin
        return count + 1, origin, first + offset, second + offset * offset
    origin = np.where(count == 0, more[1], origin)
    shift = more[1] - origin
    moved = more[2] + more[0] * shift
    return count + more[0], origin, first + moved, second + more[3] + shift * (more[2] + moved)


def spread_in_one_pass(finish, x, axis, ddof, keepdims, dtype):
    def divided(total):
        count, _, first, second = total
        squares = np.maximum(second - first * np.divide(first, max(count, 1)), 0.0)
        return finish(np.divide(squares, max(count - float(ddof), 0.0)))

    zero = cp.float64(0)
    return reduce(x, axis, keepdims, add_moments, (0, zero, zero, zero), divided, dtype)


def spread(finish, a, axis, dtype, out, ddof, keepdims, where):
    given, along = reduced_operand(a, axis)
    result = inexact_dtype(given, dtype)
    x = np.asarray(given, working_dtype(result if given.dtype.kind != "c" else given.dtype))
    real = result(0).real.dtype
    if x.dtype == cp.float32 and isinstance(where, bool) and where and not jit.is_traced():
        return delivered(spread_in_one_pass(finish, x, along, ddof, keepdims, real), out)
    squares = squared_size(x - mean(x, along, keepdims=True, where=where))
    return delivered(averaged(np.asarray(squares), along, keepdims, where, ddof, finish, real), out)


@jit.offers("numpy.var _array.var")
def var(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=True, correction=None):
    return spread(same, a, axis, dtype, out, ddof if correction is None else correction, keepdims, where)


@jit.offers("numpy.std _array.std")
def std(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=True, correction=None):
    return spread(np.sqrt, a, axis, dtype, out, ddof if correction is None else correction, keepdims, where)


@jit.offers("numpy.average")
def average(a, axis=None, weights=None, returned=False, *, keepdims=False):
    x = np.asarray(a)
    shape = reduced_shape(x.shape, axes_of(axis, x.ndim), keepdims)
    w = np.ones_like(x, inexact_dtype(x, None)) if weights is None else np.asarray(weights)
    if w.ndim != x.ndim:
        if axis is None or w.ndim != 1:
            cp._refuse("weights of another shape than the array's must be a vector along one axis")
        return average(
            x, axis, moved_back(of_rank(w, x.ndim), axes_of(axis, x.ndim)[0]), returned, keepdims=keepdims
        )
    dtype = np.result_type(inexact_dtype(x, None), w.dtype)
    scale = np.sum(np.broadcast_to(w, x.shape), axis, dtype, keepdims=True)
    means = np.sum(x * np.asarray(w, dtype), axis, keepdims=True)
    result = shaped(jit.elementwise(normalised, means, scale), shape)
    return (result, shaped(scale, shape)) if returned else result


def normalised(total, scale):
    if scale == 0:
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return total / scale


def variables_of(m, rowvar):
    a = of_rank(m, 2)
    if a.ndim > 2:
        raise ValueError("the observations have more than 2 dimensions")
    return a if rowvar or np.ndim(m) == 1 else a.T


def covariances(m, y, rowvar, ddof):
    given = variables_of(m, rowvar)
    rows = given if y is None else np.concatenate((given, variables_of(y, rowvar)))
    x = np.asarray(rows, np.result_type(rows.dtype, cp.float64))
    centred = jit.stored(x - mean(x, 1, keepdims=True))
    return (centred @ np.conj(centred.T)) / max(x.shape[1] - float(ddof), 0.0)


@jit.offers("numpy.cov")
def cov(m, y=None, rowvar=True, bias=False, ddof=None):
    matrix = covariances(m, y, rowvar, 1 - bias if ddof is None else ddof)
    return shaped(matrix, ()) if np.ndim(m) == 1 and y is None else matrix


@jit.offers("numpy.corrcoef")
def corrcoef(x, y=None, rowvar=True):
    matrix = covariances(x, y, rowvar, 0)
    spreads = np.sqrt(np.diagonal(matrix).real)
    ratios = matrix / spreads[:, None] / spreads
    bounded = ratios if ratios.dtype.kind == "c" else np.clip(ratios, -1, 1)
    return shaped(bounded, ()) if np.ndim(x) == 1 and y is None else bounded


def is_number(a):
    """As a `where=`."""
    x = np.asarray(a)
    return x == x if x.dtype.kind in "fc" else True


def filled(a, fill):
    x = np.asarray(a)
    return np.where(x == x, x, x.dtype(fill)) if x.dtype.kind in "fc" else x


@jit.offers("numpy.nansum")
def nansum(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
    return np.sum(filled(a, 0), axis, dtype, out, keepdims, initial, where)


@jit.offers("numpy.nanprod")
def nanprod(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
    return np.prod(filled(a, 1), axis, dtype, out, keepdims, initial, where)


@jit.offers("numpy.nancumsum")
def nancumsum(a, axis=None, dtype=None, out=None):
    return np.cumsum(filled(a, 0), axis, dtype, out)


@jit.offers("numpy.nancumprod")
def nancumprod(a, axis=None, dtype=None, out=None):
    return np.cumprod(filled(a, 1), axis, dtype, out)


@jit.offers("numpy.nanmin")
def nanmin(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    return np.fmin.reduce(a, axis, None, out, keepdims, initial, where)


@jit.offers("numpy.nanmax")
def nanmax(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    return np.fmax.reduce(a, axis, None, out, keepdims, initial, where)


def with_numbers(a, axis, fill):
    x = np.asarray(a)
    if x.dtype.kind in "fc" and x.size > 0 and not np.all(np.any(x == x, axis)):
        raise ValueError("All-NaN slice encountered")
    return filled(x, fill)


@jit.offers("numpy.nanargmin")
def nanargmin(a, axis=None, out=None, *, keepdims=False):
    return np.argmin(with_numbers(a, axis, np.inf), axis, out, keepdims=keepdims)


@jit.offers("numpy.nanargmax")
def nanargmax(a, axis=None, out=None, *, keepdims=False):
    return np.argmax(with_numbers(a, axis, -np.inf), axis, out, keepdims=keepdims)


@jit.offers("numpy.nanmean")
def nanmean(a, axis=None, dtype=None, out=None, keepdims=False):
    return mean(a, axis, dtype, out, keepdims, where=is_number(a))


@jit.offers("numpy.nanvar")
def nanvar(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False):
    return spread(finite_or_nan, a, axis, dtype, out, ddof, keepdims, is_number(a))


@jit.offers("numpy.nanstd")
def nanstd(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False):
    return spread(lambda v: np.sqrt(finite_or_nan(v)), a, axis, dtype, out, ddof, keepdims, is_number(a))


def finite_or_nan(variance):
    """Too few numbers give NaN here, where `var` gives infinity."""
    return np.where(np.isinf(variance), np.nan, variance)


def made_finite(x, nan, posinf, neginf):
    if x.dtype.kind == "c":
        return x.dtype(
            complex(made_finite(x.real, nan, posinf, neginf), made_finite(x.imag, nan, posinf, neginf))
        )
    if x.dtype.kind != "f":
        return x
    highest = x.dtype(np.finfo(x.dtype).max if posinf is None else posinf)
    lowest = x.dtype(np.finfo(x.dtype).min if neginf is None else neginf)
    return x.dtype(nan) if x != x else highest if x == np.inf else lowest if x == -np.inf else x


@jit.offers("numpy.nan_to_num")
def nan_to_num(x, copy=True, nan=0.0, posinf=None, neginf=None):
    return delivered(jit.elementwise(made_finite, x, nan, posinf, neginf), None if copy else x)


@jit.offers("numpy.isposinf")
def isposinf(x):
    return x == np.inf


@jit.offers("numpy.isneginf")
def isneginf(x):
    return x == -np.inf


@jit.offers("numpy.isreal")
def isreal(x):
    return np.imag(x) == 0


@jit.offers("numpy.iscomplex")
def iscomplex(x):
    return np.imag(x) != 0
