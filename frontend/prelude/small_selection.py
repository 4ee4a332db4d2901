"""Indexes an array of one thread by arrays of integers, or by a mask."""

import math

import numpy as np

import cudapy as cp
from cudapy import _small as small


def split_index(a, index):
    """A view with the slices applied, the axis at which the other parts start, and those parts."""
    axes = tuple(k for k, part in enumerate(index) if not isinstance(part, slice))
    parts = index[axes[0] : axes[-1] + 1]
    for part in parts:
        if part is None or part is Ellipsis or isinstance(part, slice):
            cp._refuse(
                "the arrays and integers of an index must be next to each other here; index in two steps"
            )
        if small.with_axes(part).dtype.kind == "b":
            cp._refuse(
                "a mask must be the whole index in a thread; index in two steps, or use np.where(mask, x, y)"
            )
    return a[tuple(part if isinstance(part, slice) else slice(None) for part in index)], axes[0], parts


def selected_shape(view, first, parts):
    shape = np.broadcast_shapes(*(np.shape(part) for part in parts))
    return (*view.shape[:first], *shape, *view.shape[first + len(parts) :])


def source_position(at, view, first, parts):
    end = len(at) - (view.ndim - first - len(parts))
    shape = np.broadcast_shapes(*(np.shape(part) for part in parts))
    picked = tuple(
        small.at(np.broadcast_to(part, shape), at[first:end]) if isinstance(part, np.ndarray) else part
        for part in parts
    )
    return (*at[:first], *picked, *at[end:])


def is_mask(index):
    return len(index) == 1 and index[0].dtype.kind == "b"


def room_for(a, mask, dtype):
    """Local memory for all that the mask could select."""
    small.seek_constants(a.shape)
    if not small.has_bounds(a.shape):
        cp._refuse(
            "a mask selects a number of elements that is not known at compile time, and this array is too long to "
            "make room for all; use np.where(mask, x, y), or assign one number, as in a[mask] = 0"
        )
    if a.shape[: mask.ndim] != mask.shape:
        raise IndexError("the mask does not have the shape of the array")
    return small.in_memory(np.zeros((math.prod(a.shape[: mask.ndim]), *a.shape[mask.ndim :]), dtype))


def each_chosen(mask, visit):
    """Calls `visit(count, position)` where the mask is true. Returns the count."""

    def step(count, at):
        if small.at(mask, at):
            visit(count, at)
            count += 1
        return count

    return small.fold(mask.shape, step, 0)


def gathered(room, mask, element):
    def store(count, at):
        room[count] = element(at)

    return room[: each_chosen(mask, store)]


@small.offers("numpy.nonzero _array.nonzero")
def nonzero(a):
    mask = small.with_axes(a)
    return tuple(
        gathered(room_for(mask, mask, cp.int64), mask, lambda at, k=k: at[k]) for k in range(mask.ndim)
    )


@small.offers("numpy.flatnonzero")
def flatnonzero(a):
    return nonzero(small.with_axes(a).flatten())[0]


@small.offers("numpy.argwhere")
def argwhere(a):
    mask = small.with_axes(a)
    wide = np.broadcast_to(mask[..., None], (*mask.shape, mask.ndim))
    return gathered(room_for(wide, mask, cp.int64), mask, lambda at: at)


@small.offers("numpy.select")
def select_first(condlist, choicelist, default=0):
    result = default
    for condition, choice in reversed(zip(condlist, choicelist, strict=True)):
        result = np.where(condition, choice, result)
    return result


def assign_masked(a, given, value):
    room = room_for(a, given, a.dtype)
    mask = given.copy()
    values = room[: np.count_nonzero(mask)]
    values[...] = value

    def store(count, at):
        a[at] = values[count]

    each_chosen(mask, store)


@small.offers("cudapy._small.select")
def select(a, index):
    if is_mask(index):
        return gathered(room_for(a, index[0], a.dtype), index[0], lambda at: small.at(a, at))
    view, first, parts = split_index(a, index)

    def element(at, source, *indices):
        return source[source_position(at, source, first, indices)]

    return small.tabulate(selected_shape(view, first, parts), element, view, *parts)


@small.offers("cudapy._small.assign_selected")
def assign_selected(a, index, value):
    if is_mask(index):
        assign_masked(a, index[0], value)
        return
    view, first, given = split_index(a, index)
    parts = tuple(np.array(part) for part in given)
    shape = selected_shape(view, first, parts)
    values = value if np.ndim(value) == 0 else np.broadcast_to(np.array(value), shape)

    def store(_, at):
        view[source_position(at, view, first, parts)] = (
            values if np.ndim(values) == 0 else small.at(values, at)
        )

    small.fold(shape, store, None)


@small.offers("cudapy._small.require_mask")
def require_mask(a, mask):
    if a.shape != mask.shape:
        raise IndexError("the mask does not have the shape of the array")


@small.offers("cudapy._small.store_if")
def store_if(condition, element, value):
    if condition:
        element[()] = value


@small.offers("cudapy._small.where_computed")
def where_computed(mask, result, out):
    """What a ufunc with `where=` leaves in `out`."""
    return cp._broadcast(
        lambda is_wanted, new, old: old.dtype(new) if is_wanted else old, np.asarray(mask), result, out
    )
