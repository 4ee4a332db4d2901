"""More ways to rearrange the arrays of one thread. Those that NumPy answers with a view give one."""

import numpy as np

import cudapy as cp
from cudapy import _small as small


def axes_of(axis, rank):
    return tuple(small.axis(each, rank) for each in (axis if isinstance(axis, tuple) else (axis,)))


@small.offers("numpy.expand_dims")
def expand_dims(a, axis):
    array = np.asarray(a)
    rank = np.ndim(array) + (len(axis) if isinstance(axis, tuple) else 1)
    if np.ndim(array) == 0:
        return np.full((1,) * rank, array)
    return array[tuple(None if k in axes_of(axis, rank) else slice(None) for k in range(rank))]


@small.offers("numpy.squeeze _array.squeeze")
def squeeze(a, axis=None):
    array = np.asarray(a)
    if axis is None and not small.seek_constants(array.shape):
        cp._refuse("squeeze() needs an axis here, since the shape is not known at compile time")
    axes = (
        tuple(k for k in range(array.ndim) if array.shape[k] == 1)
        if axis is None
        else axes_of(axis, array.ndim)
    )
    if any(array.shape[k] != 1 for k in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return array[tuple(0 if k in axes else slice(None) for k in range(array.ndim))]


@small.offers("numpy.atleast_2d")
def atleast_2d(a):
    array = small.with_axes(a)
    return array[None] if array.ndim == 1 else array


@small.offers("numpy.swapaxes _array.swapaxes")
def swapaxes(a, axis1, axis2):
    array = np.asarray(a)
    first, second = axes_of((axis1, axis2), array.ndim)
    return array.transpose(
        tuple(second if k == first else first if k == second else k for k in range(array.ndim))
    )


@small.offers("numpy.moveaxis")
def moveaxis(a, source, destination):
    array = np.asarray(a)
    moved, place = axes_of((source, destination), array.ndim)
    others = tuple(k for k in range(array.ndim) if k != moved)
    return array.transpose((*others[:place], moved, *others[place:]))


@small.offers("numpy.fliplr")
def fliplr(m):
    return np.flip(m, 1)


@small.offers("numpy.flipud")
def flipud(m):
    return np.flip(m, 0)


@small.offers("numpy.rot90")
def rot90(m, k=1):
    if not small.is_constant(k):
        cp._refuse("np.rot90() needs a number of turns that is known at compile time")
    return np.asarray(m) if k % 4 == 0 else rot90(swapaxes(fliplr(m), 0, 1), k % 4 - 1)


def triangle(m, is_kept):
    def element(at, x):
        return small.at(x, at) if is_kept(at[-1] - at[-2]) else x.dtype(0)

    array = np.asarray(m)
    square = np.broadcast_to(array, array.shape * 2) if array.ndim == 1 else array
    return small.tabulate(square.shape, element, square)


@small.offers("numpy.triu")
def triu(m, k=0):
    return triangle(m, lambda diagonal: diagonal >= k)


@small.offers("numpy.tril")
def tril(m, k=0):
    return triangle(m, lambda diagonal: diagonal <= k)


def with_rank(a, rank):
    return a[(None,) * max(rank - a.ndim, 0)]


def scaled_shape(shape, factors):
    if any(factor < 0 for factor in factors):
        raise ValueError("negative dimensions are not allowed")
    return tuple(extent * factor for extent, factor in zip(shape, factors, strict=True))


def each_of(function, at, extents):
    return tuple(function(index, extent) for index, extent in zip(at, extents, strict=True))


@small.offers("numpy.tile")
def tile(A, reps):
    given = reps if isinstance(reps, tuple) else (reps,)
    array = with_rank(small.with_axes(A), len(given))
    shape = scaled_shape(array.shape, (1,) * (array.ndim - len(given)) + given)
    return small.tabulate(shape, lambda at, x: small.at(x, each_of(np.mod, at, x.shape)), array)


@small.offers("numpy.repeat _array.repeat")
def repeat(a, repeats, axis=None):
    if not isinstance(repeats, int):
        cp._refuse("np.repeat() takes one count for all the elements in a thread")
    array = small.with_axes(a).flatten() if axis is None else np.asarray(a)
    along = small.axis(0 if axis is None else axis, array.ndim)
    factors = tuple(repeats if k == along else 1 for k in range(array.ndim))
    shape = scaled_shape(array.shape, factors)
    return small.tabulate(shape, lambda at, x: small.at(x, each_of(np.floor_divide, at, factors)), array)


@small.offers("numpy.kron")
def kron(a, b):
    rank = max(np.ndim(a), np.ndim(b))
    x, y = with_rank(small.with_axes(a), rank), with_rank(small.with_axes(b), rank)
    dtype = np.result_type(x, y)

    def element(at, outer, inner):
        factor = dtype(small.at(outer, each_of(np.floor_divide, at, inner.shape)))
        return dtype(factor * dtype(small.at(inner, each_of(np.mod, at, inner.shape))))

    return small.tabulate(scaled_shape(x.shape, y.shape), element, x, y)


@small.offers("numpy.take _array.take")
def take(a, indices, axis=None):
    array = np.ravel(a) if axis is None else np.asarray(a)
    given = np.asarray(indices)
    positions = np.asarray(given, cp.int64) if given.dtype.kind == "b" else given
    taken = array[(*(slice(None),) * small.axis(0 if axis is None else axis, array.ndim), positions)]
    return taken.copy() if np.ndim(positions) == 0 and array.ndim > 1 else taken


@small.offers("numpy.unravel_index")
def unravel_index(indices, shape):
    rest, position = indices, ()
    for extent in reversed(shape):
        rest, position = np.floor_divide(rest, extent), (np.mod(rest, extent), *position)
    if np.any(rest != 0) or 0 in shape:
        raise ValueError("the index is out of bounds for an array of that shape")
    return position


@small.offers("numpy.ravel_multi_index")
def ravel_multi_index(multi_index, dims):
    offset = cp.int64(0)
    for index, extent in zip(tuple(multi_index), tuple(dims), strict=True):
        if np.any((index < 0) | (index >= extent)):
            raise ValueError("invalid entry in coordinates array")
        offset = offset * extent + index
    return offset


def along_axis(array, axis, part):
    return array[(*(slice(None),) * small.axis(axis, array.ndim), part)]


@small.offers("numpy.split")
def split(ary, indices_or_sections, axis=0):
    cuts, length = indices_or_sections, ary.shape[axis]
    if np.ndim(cuts) == 0:
        small.prefer_constants(length)
        if length % cuts != 0:
            raise ValueError("array split does not result in an equal division")
        return split(ary, tuple(k * (length // cuts) for k in range(1, cuts)), axis)
    bounds = (0, *cuts, None)
    return [along_axis(ary, axis, slice(bounds[k], bounds[k + 1])) for k in range(len(bounds) - 1)]


@small.offers("numpy.delete")
def delete(arr, obj, axis=None):
    if not isinstance(obj, int):
        cp._refuse("np.delete() takes one position in a thread; select the others with a mask")
    array, along = (np.ravel(arr), 0) if axis is None else (np.asarray(arr), axis)
    gap = range(array.shape[along])[obj]
    kept = np.arange(array.shape[along] - 1)
    return along_axis(array, along, kept + (kept >= gap))


def padded_position(i, length, mode):
    if mode == "edge":
        return min(max(i, 0), length - 1)
    if mode == "wrap":
        return np.mod(i, length)
    period = 2 * length if mode == "symmetric" else max(2 * length - 2, 1)
    place = np.mod(i, period)
    return place if place < length else period - place - (mode == "symmetric")


@small.offers("numpy.pad")
def pad(array, pad_width, mode="constant", *, constant_values=0):
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric") or np.ndim(constant_values) != 0:
        cp._refuse(
            "np.pad() takes one constant in a thread, or the mode 'edge', 'wrap', 'reflect' or 'symmetric'"
        )
    source = np.asarray(array)
    widths = tuple(tuple(pair) for pair in np.broadcast_to(small.with_axes(pad_width), (source.ndim, 2)))
    if any(min(pair) < 0 for pair in widths) or (mode != "constant" and source.size == 0):
        raise ValueError("np.pad() takes no negative width, and extends an empty array only with a constant")

    def element(at, x):
        shifted = tuple(i - pair[0] for i, pair in zip(at, widths, strict=True))
        if mode != "constant":
            return small.at(x, each_of(lambda i, length: padded_position(i, length, mode), shifted, x.shape))
        is_inside = all(each_of(lambda i, length: 0 <= i < length, shifted, x.shape))
        return small.at(x, shifted) if is_inside else x.dtype(constant_values)

    return small.tabulate(
        each_of(lambda length, pair: length + sum(pair), source.shape, widths), element, source
    )


@small.offers("_array.tolist")
def tolist(a):
    small.seek_constants(a.shape)
    return a.item() if a.ndim == 0 else [tolist(a[i, ...]) for i in range(len(a))]
