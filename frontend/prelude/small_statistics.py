"""Counts, histograms, covariances and the methods of ufuncs, in one thread."""

import numpy as np

import cudapy as cp
from cudapy import _small as small

LARGEST_COUNTED = 256


@small.offers("numpy.bincount")
def bincount(x, weights=None, minlength=0):
    values = np.asarray(x)
    if values.ndim != 1 or values.dtype.kind not in "biu":
        cp._refuse("np.bincount() takes a vector of integers")
    if weights is not None and len(weights) != len(values):
        raise ValueError("the weights and the values must have the same length")
    room = max(minlength, LARGEST_COUNTED) if small.seek_constants(minlength) else LARGEST_COUNTED
    length = max(int(values.max(initial=0)) + (len(values) > 0), minlength)
    if values.min(initial=0) < 0 or length > room:
        raise ValueError(
            f"np.bincount() takes the values 0 to {room - 1} here; for more, give a constant minlength"
        )
    counts = np.empty(room, cp.int64 if weights is None else cp.float64)[:length]
    for i, value in enumerate(values):
        counts[int(value)] += 1 if weights is None else weights[i]
    return counts


@small.offers("numpy.digitize")
def digitize(x, bins, right=False):
    edges, side = np.asarray(bins), "left" if right else "right"
    rises = np.all(edges[1:] >= edges[:-1])
    if not rises and not np.all(edges[1:] <= edges[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return np.where(
        rises, np.searchsorted(edges, x, side), len(edges) - np.searchsorted(edges[::-1], x, side)
    )


def even_edges(values, count, span):
    is_empty = values.size == 0
    low, high = span if span is not None else (0, 1) if is_empty else (values.min(), values.max())
    if not (np.isfinite(low) and np.isfinite(high) and low <= high) or count < 1:
        raise ValueError("a histogram needs a finite range that rises, and at least one bin")
    margin = 0.5 if low == high else 0.0
    return np.linspace(low - margin, high + margin, count + 1, dtype=small.inexact_type(values.dtype))


@small.offers("numpy.histogram")
def histogram(a, bins=10, range=None, density=False, weights=None):
    values = small.with_axes(a)
    edges = np.array(even_edges(values, bins, range) if np.ndim(bins) == 0 else bins)
    if np.any(edges[1:] < edges[:-1]) or (weights is not None and np.shape(weights) != values.shape):
        raise ValueError("the bins must rise, and the weights have the shape of the values")
    counts = np.zeros(len(edges) - 1, cp.int64 if weights is None else np.asarray(weights).dtype)
    for at, x in np.ndenumerate(values):
        if edges[0] <= x <= edges[-1]:
            place = min(np.searchsorted(edges, x, "right"), len(counts)) - 1
            counts[place] += 1 if weights is None else np.asarray(weights)[at]
    return counts / np.asarray(np.diff(edges), cp.float64) / counts.sum() if density else counts, edges


@small.offers("numpy.unique")
def unique(ar, *, return_counts=False):
    ordered = np.sort(ar, None).copy()
    is_first = np.ones(len(ordered), np.bool_)
    is_first[1:] = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    if not return_counts:
        return ordered[is_first]
    return ordered[is_first], np.diff(np.append(np.flatnonzero(is_first), len(ordered)))


def observations(m, rowvar):
    array = np.asarray(m)
    return np.atleast_2d(array if rowvar else array.T)


@small.offers("numpy.cov")
def cov(m, y=None, rowvar=True, bias=False, ddof=None):
    given = observations(m, rowvar)
    rows = given if y is None else np.concatenate((given, observations(y, rowvar)))
    wide = np.asarray(rows, np.result_type(rows, cp.float64))
    centred = wide - wide.mean(1, keepdims=True)
    count = rows.shape[1] - ((0 if bias else 1) if ddof is None else ddof)
    return np.squeeze(centred @ centred.T.conj() / max(count, 0))


@small.offers("numpy.corrcoef")
def corrcoef(x, y=None, rowvar=True):
    c = cov(x, y, rowvar)
    if np.ndim(c) == 0:
        return c / c
    spread = np.sqrt(np.diagonal(c).real)
    scaled = c / spread[:, None] / spread
    return scaled if scaled.dtype.kind == "c" else np.clip(scaled, -1, 1)


@small.offers("numpy.nanvar")
def nanvar(a, axis=None, *, ddof=0, keepdims=False):
    def reduce(x):
        squares = abs(np.where(x == x, x - np.nanmean(x), 0)) ** 2
        count = int(np.count_nonzero(x == x)) - ddof
        return squares.dtype(squares.sum() / count if count > 0 else np.nan)

    return small.along(a, axis, keepdims, reduce)


@small.offers("numpy.nanstd")
def nanstd(a, axis=None, *, ddof=0, keepdims=False):
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def place_of_number(a, replacement, find):
    if a.dtype.kind != "f":
        return find(a)
    if np.all(a != a):
        raise ValueError("All-NaN slice encountered")
    return find(np.where(a != a, replacement, a))


@small.offers("numpy.nanargmin")
def nanargmin(a, axis=None, *, keepdims=False):
    return small.along(a, axis, keepdims, lambda x: place_of_number(x, np.inf, np.argmin))


@small.offers("numpy.nanargmax")
def nanargmax(a, axis=None, *, keepdims=False):
    return small.along(a, axis, keepdims, lambda x: place_of_number(x, -np.inf, np.argmax))


def folded_type(ufunc, dtype):
    widens = ufunc is np.add or ufunc is np.multiply
    return small.summed_type(dtype) if widens else ufunc(np.ones(1, dtype), np.ones(1, dtype)).dtype


@small.offers("numpy.ufunc.reduce")
def reduce(ufunc, array, axis=0, *, keepdims=False):
    for each, whole in (
        (np.add, np.sum),
        (np.multiply, np.prod),
        (np.logical_and, np.all),
        (np.logical_or, np.any),
    ):
        if ufunc is each:
            return whole(array, axis, keepdims=keepdims)

    def fold(x):
        if x.size == 0:
            raise ValueError("this reduction needs at least one element")
        row, dtype = x.flatten(), folded_type(ufunc, x.dtype)
        return small.fold(len(row) - 1, lambda y, at: dtype(ufunc(y, dtype(row[at[0] + 1]))), dtype(row[0]))

    return small.along(array, axis, keepdims, fold)


@small.offers("numpy.ufunc.accumulate")
def accumulate(ufunc, array, axis=0):
    return small.accumulated(array, axis, folded_type(ufunc, np.asarray(array).dtype), ufunc)


@small.offers("numpy.ufunc.outer")
def outer(ufunc, A, B):
    return ufunc(small.with_axes(A)[(..., *(None,) * np.ndim(B))] if np.ndim(A) > 0 else A, np.asarray(B))


@small.offers("numpy.ufunc.at")
def at(ufunc, a, indices, b):
    places = np.array(small.with_axes(indices))
    if places.dtype.kind not in "iu" or places.ndim != 1:
        cp._refuse("at() takes one vector of integers in a thread; write a loop")
    values = np.broadcast_to(np.array(small.with_axes(b)), places.shape + a.shape[1:])
    for place, value in zip(places, values, strict=True):
        a[place] = ufunc(a[place], value)
