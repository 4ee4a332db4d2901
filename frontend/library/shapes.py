"""NumPy's functions that give views."""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.axes import (
    as_tuple,
    axes_of,
    checked_axis,
    other_axes,
    part_along,
    permuted,
    picked,
    replaced,
)


def viewed(a):
    return jit.require_stored(np.asarray(a))


@jit.offers("numpy.swapaxes _array.swapaxes")
def swapaxes(a, axis1, axis2):
    first, second = checked_axis(axis1, a.ndim), checked_axis(axis2, a.ndim)
    return permuted(a, replaced(replaced(tuple(range(a.ndim)), first, second), second, first))


@jit.offers("numpy.matrix_transpose")
def matrix_transpose(x):
    return swapaxes(x, -1, -2)


def arranged(rank, places, placed, others):
    """A tuple with `placed` at `places`, and `others` around them."""
    result = tuple(0 for _ in range(rank))
    for place, item in zip(places + other_axes(places, rank), placed + others, strict=True):
        result = replaced(result, place, item)
    return result


@jit.offers("numpy.moveaxis")
def moveaxis(a, source, destination):
    sources, places = axes_of(source, a.ndim), axes_of(destination, a.ndim)
    if len(sources) != len(places):
        raise ValueError("source and destination must name the same number of axes")
    return permuted(a, arranged(a.ndim, places, sources, other_axes(sources, a.ndim)))


@jit.offers("numpy.expand_dims")
def expand_dims(a, axis):
    rank = np.ndim(a) + len(as_tuple(axis))
    places = axes_of(axis, rank)
    if cp._is_constant(places):
        return np.asarray(a)[(*(None if k in places else slice(None) for k in range(rank)), ...)]
    a = viewed(a)
    shape = arranged(rank, places, tuple(1 for _ in places), a.shape)
    return jit.strided(a, shape, arranged(rank, places, tuple(0 for _ in places), a.strides))


@jit.offers("numpy.squeeze _array.squeeze")
def squeeze(a, axis=None):
    if axis is None:
        cp._refuse("the rank of an array is fixed in a jit function, so squeeze() needs its axis")
    a, axes = viewed(a), axes_of(axis, a.ndim)
    if any(a.shape[each] != 1 for each in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    kept = other_axes(axes, a.ndim)
    return jit.strided(a, picked(a.shape, kept), picked(a.strides, kept))


@jit.offers("numpy.flip")
def flip(m, axis=None):
    axes = axes_of(axis, m.ndim)
    return m[(*(slice(None, None, -1 if k in axes else 1) for k in range(m.ndim)), ...)]


@jit.offers("numpy.flipud")
def flipud(m):
    return flip(m, 0)


@jit.offers("numpy.fliplr")
def fliplr(m):
    return flip(m, 1)


@jit.offers("numpy.rot90")
def rot90(m, k=1, axes=(0, 1)):
    first, second = axes_of(axes, m.ndim)
    turns = k % 4
    steps = tuple(
        -1 if (each == first and turns >= 2) or (each == second and turns in (1, 2)) else 1
        for each in range(m.ndim)
    )
    return swapaxes(
        m[tuple(slice(None, None, step) for step in steps)], first, second if turns % 2 else first
    )


@jit.offers("numpy.broadcast_to cudapy.broadcast_to")
def broadcast_to(array, shape):
    a, extents = viewed(array), as_tuple(shape)
    if a.ndim > len(extents):
        raise ValueError("the array has more dimensions than the shape that it is to be broadcast to")
    return jit.fuse(a, jit.ramp(extents).shape)[1][0]


@jit.offers("numpy.broadcast_shapes")
def broadcast_shapes(*args):
    if len(args) < 2:
        return as_tuple(args[0]) if args else ()
    given = as_tuple(args[0]), broadcast_shapes(*args[1:])
    first, second = ((1,) * (max(len(given[0]), len(given[1])) - len(each)) + each for each in given)
    for m, n in zip(first, second, strict=True):
        if m not in (1, n) and n != 1:
            raise ValueError(f"the shapes could not be broadcast together: {m} is not {n}")
    return tuple(n if m == 1 else m for m, n in zip(first, second, strict=True))


@jit.offers("numpy.lib.stride_tricks.sliding_window_view")
def sliding_window_view(x, window_shape, axis=None):
    a, windows = viewed(x), as_tuple(window_shape)
    axes = (
        tuple(range(a.ndim)) if axis is None else tuple(checked_axis(each, a.ndim) for each in as_tuple(axis))
    )
    if len(axes) != len(windows):
        raise ValueError("window_shape needs one length for each axis that it slides along")
    shape = a.shape
    for along, length in zip(axes, windows, strict=True):
        if not 0 <= length <= shape[along]:
            raise ValueError("a window cannot be negative, or larger than the array")
        shape = replaced(shape, along, shape[along] - length + 1)
    return jit.strided(a, shape + windows, a.strides + picked(a.strides, axes))


@jit.offers("numpy.broadcast_arrays")
def broadcast_arrays(*args):
    shape = broadcast_shapes(*(np.shape(each) for each in args))
    return tuple(broadcast_to(each, shape) for each in args)


def of_rank(array, rank):
    """With axes added in front."""
    a = np.asarray(array)
    return a if a.ndim >= rank else a[(*(None for _ in range(rank - a.ndim)), ...)]


def one_or_all(arrays):
    return arrays[0] if len(arrays) == 1 else arrays


@jit.offers("numpy.atleast_1d")
def atleast_1d(*arys):
    return one_or_all(tuple(of_rank(each, 1) for each in arys))


@jit.offers("numpy.atleast_2d")
def atleast_2d(*arys):
    return one_or_all(tuple(of_rank(each, 2) for each in arys))


@jit.offers("numpy.atleast_3d")
def atleast_3d(*arys):
    return one_or_all(
        tuple(of_rank(each, 2)[..., None] if np.ndim(each) < 3 else np.asarray(each) for each in arys)
    )


@jit.offers("numpy.diagonal _array.diagonal")
def diagonal(a, offset=0, axis1=0, axis2=1):
    if a.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    axes = axes_of((axis1, axis2), a.ndim)
    m = permuted(a, other_axes(axes, a.ndim) + axes)[..., max(-offset, 0) :, max(offset, 0) :]
    return jit.strided(
        m, (*m.shape[:-2], min(m.shape[-2:])), (*m.strides[:-2], m.strides[-2] + m.strides[-1])
    )


@jit.offers("numpy.array_split")
def array_split(ary, indices_or_sections, axis=0):
    """The number of parts is a constant."""
    a, axis = viewed(ary), checked_axis(axis, ary.ndim)
    if isinstance(indices_or_sections, int):
        if indices_or_sections <= 0:
            raise ValueError("number sections must be larger than 0.")
        size, longer = divmod(a.shape[axis], indices_or_sections)
        cuts = tuple(k * size + min(k, longer) for k in range(1, indices_or_sections))
    else:
        cuts = as_tuple(indices_or_sections)
    return tuple(
        part_along(a, axis, slice(start, stop)) for start, stop in zip((0, *cuts), (*cuts, None), strict=True)
    )


@jit.offers("numpy.split")
def split(ary, indices_or_sections, axis=0):
    if isinstance(indices_or_sections, int) and ary.shape[checked_axis(axis, ary.ndim)] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


@jit.offers("numpy.vsplit")
def vsplit(ary, indices_or_sections):
    return split(ary, indices_or_sections, 0)


@jit.offers("numpy.hsplit")
def hsplit(ary, indices_or_sections):
    return split(ary, indices_or_sections, min(ary.ndim - 1, 1))


@jit.offers("numpy.dsplit")
def dsplit(ary, indices_or_sections):
    return split(ary, indices_or_sections, 2)
