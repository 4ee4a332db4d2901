"""Polynomials, interpolation, quantiles and the reductions that skip a nan, in one thread."""

import numpy as np

import cudapy as cp
from cudapy import _small as small


@small.offers("numpy.polyval")
def polyval(p, x):
    coefficients, points = np.asarray(p), np.asarray(x)
    dtype = np.result_type(coefficients, x if np.ndim(x) == 0 else points)
    small.prefer_constants(coefficients.shape)

    def value(at, factors, xs):
        point = dtype(small.at(xs, at))
        return small.fold(
            factors.shape, lambda y, k: dtype(y * point + dtype(small.at(factors, k))), dtype(0)
        )

    return each_point(value, coefficients, points)


def each_point(function, table, points):
    """`function(position, table, points)` over the points, which may be one number."""
    if np.ndim(points) == 0:
        return function((0,), table, small.with_axes(points))
    return small.tabulate(points.shape, function, table, points)


@small.offers("numpy.interp")
def interp(x, xp, fp, left=None, right=None):
    knots, values = np.asarray(xp), np.asarray(fp)
    if len(knots) != len(values) or len(knots) == 0:
        raise ValueError("xp and fp must have the same length, which is not 0")
    dtype = np.result_type(values, cp.float64)

    def value(at, table, xs):
        (places, heights), point = table, cp.float64(small.at(xs, at))
        i = np.searchsorted(places, point, "right") - 1
        if point != point and len(places) > 1:
            return dtype(point)
        if i < 0:
            return dtype(heights[0] if left is None else left)
        if point > places[-1] and right is not None:
            return dtype(right)
        if i == len(places) - 1 or point == places[i]:
            return dtype(heights[i])
        low, high = dtype(heights[i]), dtype(heights[i + 1])
        slope = (high - low) / (cp.float64(places[i + 1]) - places[i])
        y = slope * (point - places[i]) + low
        y = slope * (point - places[i + 1]) + high if y != y else y
        return low if y != y and low == high else y

    return each_point(value, (knots, values), np.asarray(x))


@small.offers("numpy.convolve")
def convolve(a, v, mode="full"):
    x, y = small.with_axes(a), small.with_axes(v)
    if x.ndim != 1 or y.ndim != 1 or mode not in ("full", "same", "valid"):
        cp._refuse("np.convolve() takes two vectors, and the mode 'full', 'same' or 'valid'")
    small.prefer_constants(x.shape + y.shape)
    short, long = min(len(x), len(y)), max(len(x), len(y))
    if short == 0:
        raise ValueError("neither vector of a convolution can be empty")
    skipped = 0 if mode == "full" else (short - 1) // 2 if mode == "same" else short - 1
    length = long + short - 1 if mode == "full" else long if mode == "same" else long - short + 1

    def element(at, signal, weights):
        place = at[0] + skipped
        first = max(place - len(signal) + 1, 0)
        count = min(place + 1, len(weights)) - first

        def factors(k):
            return small.at(weights, first + k[0]), small.at(signal, place - first - k[0])

        return small.total((count,), np.result_type(signal, weights), factors)

    return small.tabulate(length, element, x, y)


@small.offers("numpy.correlate")
def correlate(a, v, mode="valid"):
    x, y = small.with_axes(a), small.with_axes(v)
    if mode == "same" and len(x) < len(y):
        raise ValueError("np.correlate() in the mode 'same' takes the longer vector first in a thread")
    return convolve(x, (np.conj(y) if y.dtype.kind == "c" else y)[::-1], mode)


def slopes(f, spacing, axis):
    if np.ndim(spacing) != 0:
        cp._refuse("np.gradient() takes even spacings in a thread")
    along, dtype = small.axis(axis, f.ndim), small.inexact_type(f.dtype)
    if f.shape[along] < 2:
        raise ValueError("a gradient needs at least 2 elements along its axis")

    def element(at, x):
        low, high = max(at[along] - 1, 0), min(at[along] + 1, x.shape[along] - 1)
        ends = tuple(dtype(small.at(x, (*at[:along], k, *at[along + 1 :]))) for k in (low, high))
        return dtype((ends[1] - ends[0]) / ((high - low) * spacing))

    return small.tabulate(f.shape, element, f)


@small.offers("numpy.gradient")
def gradient(f, *varargs, axis=None):
    array = np.asarray(f)
    axes = tuple(range(array.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    spacings = varargs if len(varargs) > 1 else (varargs if varargs else (1.0,)) * len(axes)
    parts = tuple(slopes(array, spacing, k) for spacing, k in zip(spacings, axes, strict=True))
    return parts[0] if len(parts) == 1 else parts


@small.offers("numpy.trapezoid")
def trapezoid(y, x=None, dx=1.0, axis=-1):
    heights = np.moveaxis(y, axis, -1)
    widths = dx if x is None else np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    return (widths * (heights[..., 1:] + heights[..., :-1]) / 2.0).sum(-1)


@small.offers("numpy.quantile")
def quantile(a, q, axis=None, *, keepdims=False):
    if np.ndim(q) != 0:
        return np.array(tuple(quantile(a, each, axis, keepdims=keepdims) for each in q))
    if not 0 <= q <= 1:
        raise ValueError("quantiles must be in the range [0, 1], and percentiles in [0, 100]")

    def reduce(x):
        dtype = np.result_type(small.inexact_type(x.dtype), q * 1.0)
        ordered, top = np.sort(x, None), x.max()
        place = (x.size - 1) * q
        i = int(place)
        low, high, share = dtype(ordered[i]), dtype(ordered[min(i + 1, x.size - 1)]), dtype(place - i)
        between = low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)
        return dtype(top) if top != top else between

    return small.along(a, axis, keepdims, reduce)


@small.offers("numpy.percentile")
def percentile(a, q, axis=None, *, keepdims=False):
    shares = q / 100 if np.ndim(q) == 0 else np.asarray(q) / 100
    return quantile(a, shares, axis, keepdims=keepdims)


@small.offers("numpy.partition")
def partition(a, kth, axis=-1):
    """A sorted array is partitioned at every place."""
    result = np.sort(a, axis)
    length = result.shape[-1 if axis is None else axis]
    if np.any(np.asarray(kth) >= length) or np.any(np.asarray(kth) < -length):
        raise ValueError("kth is out of bounds")
    return result


def without_nans(a, replacement):
    array = small.with_axes(a)
    return np.where(array != array, array.dtype(replacement), array)


@small.offers("numpy.nansum")
def nansum(a, axis=None, dtype=None, *, keepdims=False):
    return without_nans(a, 0).sum(axis, dtype, keepdims=keepdims)


@small.offers("numpy.nanmean")
def nanmean(a, axis=None, *, keepdims=False):
    def reduce(x):
        dtype = small.inexact_type(x.dtype)
        return dtype(nansum(x, None, small.working_type(dtype)) / int(np.count_nonzero(x == x)))

    return small.along(a, axis, keepdims, reduce)


@small.offers("numpy.nanmin")
def nanmin(a, axis=None, *, keepdims=False):
    return small.along(a, axis, keepdims, lambda x: small.extreme(x, np.fmin, None))


@small.offers("numpy.nanmax")
def nanmax(a, axis=None, *, keepdims=False):
    return small.along(a, axis, keepdims, lambda x: small.extreme(x, np.fmax, None))


@small.offers("numpy.nan_to_num")
def nan_to_num(x, *, nan=0.0, posinf=None, neginf=None):
    def finite(number):
        if number.dtype.kind == "c":
            return number.dtype(complex(finite(number.real), finite(number.imag)))
        if number.dtype.kind != "f" or np.isfinite(number):
            return number
        limit = np.finfo(number.dtype).max
        high, low = limit if posinf is None else posinf, -limit if neginf is None else neginf
        return number.dtype(nan if number != number else high if number > 0 else low)

    return cp._broadcast(finite, np.asarray(x))


@small.offers("numpy.isin")
def isin(element, test_elements, *, invert=False):
    def value(at, wanted, xs):
        return np.any(wanted == small.at(xs, at)) != invert

    return each_point(value, small.with_axes(test_elements), np.asarray(element))
