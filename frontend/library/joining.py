"""NumPy's functions that join, repeat, roll and pad arrays, and make grids."""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.axes import (
    as_tuple,
    checked_axis,
    counter,
    delivered,
    gather_along,
    part_along,
    replaced,
    tabulate,
)
from cudapy._library.searching import bisect
from cudapy._library.shapes import of_rank
from cudapy._library.stores import filled

MOST_PARTS_OF_A_KERNEL = 8
MOST_SHORT_ELEMENTS = 1 << 20
LINE_BYTES = 32


def as_parts(arrays):
    """A list of arrays has a constant length. An array of rows need not, and is joined as a whole."""
    if isinstance(arrays, np.ndarray):
        return tuple(arrays[k] for k in range(len(arrays)))
    return tuple(np.asarray(each) for each in arrays)


@jit.offers("numpy.concatenate")
def concatenate(arrays, axis=0, out=None, *, dtype=None):
    parts = as_parts(arrays)
    if axis is None:
        return concatenate(tuple(np.ravel(each) for each in parts), 0, out, dtype=dtype)
    first = parts[0]
    if first.ndim == 0 or any(part.ndim != first.ndim for part in parts):
        raise ValueError("the arrays to join must have one number of dimensions, which is not 0")
    axis = checked_axis(axis, first.ndim)
    common = first.dtype if all(part.dtype == first.dtype for part in parts) else np.result_type(*parts)
    shape = replaced(first.shape, axis, sum(part.shape[axis] for part in parts))
    result = np.empty(shape, common if dtype is None else dtype)
    for part in parts:
        if replaced(part.shape, axis, 0) != replaced(first.shape, axis, 0):
            raise ValueError("the arrays must have one shape, apart from the axis that they are joined along")
    pieces = tuple((part.shape[axis], *jit.fuse(part, part.shape)) for part in parts)
    if jit.on_host() and suits_one_kernel(result, axis, pieces):
        jit.launch(jit.threads_for(shape), store_from_piece, result, axis, pieces)
    else:
        start = 0
        for length, compute, operands in pieces:
            filled(part_along(result, axis, slice(start, start + length)), compute, operands)
            start += length
    return delivered(result, out)


def suits_one_kernel(result, axis, pieces):
    """A launch for each part would cost more than its work, or would write only a part of each line of memory."""
    count = len(pieces)
    if (
        count > MOST_PARTS_OF_A_KERNEL
        or jit.is_traced()
        or not jit.like_gpu()
        or jit.stays_here(result.size, pieces)
    ):
        return False
    return (
        result.size <= MOST_SHORT_ELEMENTS or result.strides[axis] * result.shape[axis] < count * LINE_BYTES
    )


def store_from_piece(result, axis, pieces):
    position = jit.own_position(result.shape)
    i = position[axis]
    for length, compute, operands in pieces:
        if 0 <= i < length:
            jit.put(result, position, compute(replaced(position, axis, i), operands))
        i -= length


@jit.offers("numpy.stack")
def stack(arrays, axis=0, out=None, *, dtype=None):
    return concatenate(tuple(np.expand_dims(each, axis) for each in as_parts(arrays)), axis, out, dtype=dtype)


@jit.offers("numpy.vstack")
def vstack(tup, *, dtype=None):
    return concatenate(tuple(of_rank(each, 2) for each in as_parts(tup)), dtype=dtype)


@jit.offers("numpy.hstack")
def hstack(tup, *, dtype=None):
    parts = tuple(of_rank(each, 1) for each in as_parts(tup))
    return concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


@jit.offers("numpy.dstack")
def dstack(tup):
    return concatenate(tuple(np.atleast_3d(each) for each in as_parts(tup)), 2)


@jit.offers("numpy.column_stack")
def column_stack(tup):
    return concatenate(tuple(of_rank(each, 2).T if each.ndim < 2 else each for each in as_parts(tup)), 1)


def depth_of(nested):
    return 1 + depth_of(nested[0]) if isinstance(nested, tuple) else 0


def deepest_rank(nested):
    return max(0, *(deepest_rank(each) for each in nested)) if isinstance(nested, tuple) else np.ndim(nested)


def joined_blocks(nested, depth, rank):
    if isinstance(nested, tuple) != (depth > 0) or (depth > 0 and len(nested) == 0):
        raise ValueError("the lists of np.block() must have one depth, and none may be empty")
    if depth == 0:
        return of_rank(nested, rank)
    return concatenate(tuple(joined_blocks(each, depth - 1, rank) for each in nested), -depth)


@jit.offers("numpy.block")
def block(nested):
    depth = depth_of(nested)
    return np.array(nested) if depth == 0 else joined_blocks(nested, depth, max(depth, deepest_rank(nested)))


def steps_of(part):
    """What a slice stands for in `np.r_` and `np.mgrid`. An imaginary step is a count."""
    start = 0 if part.start is None else part.start
    if isinstance(part.step, complex):
        return np.linspace(start, part.stop, int(abs(part.step)))
    return np.arange(start, part.stop, 1 if part.step is None else part.step)


def listed_parts(index):
    """Python's numbers take the type of the arrays beside them."""
    given = tuple(
        steps_of(each) if isinstance(each, slice) else each
        for each in (index if isinstance(index, tuple) else (index,))
    )
    if any(isinstance(each, str) for each in given):
        cp._refuse("np.r_ and np.c_ take no string in a jit function; use np.concatenate()")
    dtype = np.result_type(*(np.asarray(each) if isinstance(each, tuple) else each for each in given))
    return tuple(np.asarray(of_rank(each, 1), dtype) for each in given)


@jit.offers("numpy.r_")
def by_rows(index):
    return concatenate(listed_parts(index))


@jit.offers("numpy.c_")
def by_columns(index):
    return concatenate(tuple(each[:, None] if each.ndim == 1 else each for each in listed_parts(index)), -1)


@jit.offers("numpy.ogrid")
def open_grid(index):
    if not isinstance(index, tuple):
        return steps_of(index)
    return np.meshgrid(*listed_parts(index), indexing="ij", sparse=True)


@jit.offers("numpy.mgrid")
def dense_grid(index):
    return stack(np.broadcast_arrays(*open_grid(index))) if isinstance(index, tuple) else steps_of(index)


@jit.offers("numpy.append")
def append(arr, values, axis=None):
    return concatenate((arr, values), axis)


@jit.offers("numpy.insert")
def insert(arr, obj, values, axis=None):
    """Before one position of an axis, or before several of a vector."""
    a = np.asarray(arr)
    if axis is None:
        return insert(np.ravel(a), obj, values, 0)
    axis, length = checked_axis(axis, a.ndim), a.shape[axis]
    if isinstance(obj, int):
        if not -length <= obj <= length:
            raise IndexError(f"index {obj} is out of bounds for axis {axis} with size {length}")
        rows = np.moveaxis(of_rank(values, a.ndim), 0, axis)
        middle = np.broadcast_to(rows, replaced(a.shape, axis, rows.shape[axis]))
        before, after = part_along(a, axis, slice(obj)), part_along(a, axis, slice(obj, None))
        return concatenate((before, middle, after), axis, dtype=a.dtype)
    places = np.asarray(obj)
    if a.ndim != 1 or places.ndim != 1:
        cp._refuse("np.insert() takes several positions only in a vector; use np.concatenate()")
    places = np.where(places < 0, places + length, places)
    order = np.argsort(np.concatenate((places, np.arange(length))))
    return concatenate((np.broadcast_to(values, places.shape), a), dtype=a.dtype)[order]


def require_countable(length):
    """`length` is a float, since the integer could wrap."""
    if length >= 2.0**62:
        raise ValueError("the array would be too big to address")


def divided(i, count):
    return i // count


def stretch_of(i, ends):
    return bisect(ends, i, True)


@jit.offers("numpy.repeat _array.repeat")
def repeat(a, repeats, axis=None):
    a = of_rank(a, 1)
    if axis is None:
        return repeat(np.reshape(a, -1), repeats, 0)
    axis = checked_axis(axis, a.ndim)
    if isinstance(repeats, int):
        if repeats < 0:
            raise ValueError("negative dimensions are not allowed")
        require_countable(a.shape[axis] * float(repeats))
        return gather_along(a, axis, a.shape[axis] * repeats, divided, repeats)
    counts = np.broadcast_to(repeats, a.shape[axis])
    if counts.dtype.kind not in "biu":
        cp._refuse("the repeats must be integers")
    if np.any(counts < 0):
        raise ValueError("repeats may not contain negative values.")
    require_countable(np.sum(counts, dtype=cp.float64))
    ends = np.cumsum(counts, dtype=cp.int64)
    return gather_along(a, axis, ends[-1] if len(ends) > 0 else 0, stretch_of, ends)


def wrapped_item(position, a, shifts):
    return a[
        tuple(np.mod(i - shift, extent) for i, shift, extent in zip(position, shifts, a.shape, strict=True))
    ]


@jit.offers("numpy.tile")
def tile(A, reps):
    given = as_tuple(reps)
    a = of_rank(A, len(given))
    counts = tuple(1 for _ in range(a.ndim - len(given))) + given
    for extent, count in zip(a.shape, counts, strict=True):
        require_countable(extent * float(count))
    shape = tuple(extent * count for extent, count in zip(a.shape, counts, strict=True))
    return tabulate(shape, wrapped_item, a, tuple(0 for _ in shape))


@jit.offers("numpy.resize")
def resize(a, new_shape):
    flat = np.ravel(a)
    if len(flat) == 0:
        return np.zeros(new_shape, flat.dtype).copy()
    return jit.stored(flat[jit.ramp(as_tuple(new_shape)) % len(flat)])


def shifted_item(position, a, shifts):
    """A negative index counts from the end."""
    return a[tuple(i - shift for i, shift in zip(position, shifts, strict=True))]


@jit.offers("numpy.roll")
def roll(a, shift, axis=None):
    a = np.asarray(a)
    if axis is None:
        rolled = roll(a if a.ndim == 1 else np.ravel(a), sum(as_tuple(shift)), 0)
        return rolled if a.ndim == 1 else np.reshape(rolled, a.shape)
    shifts, axes = as_tuple(shift), tuple(checked_axis(each, a.ndim) for each in as_tuple(axis))
    if len(shifts) != len(axes) and min(len(shifts), len(axes)) != 1:
        raise ValueError("the shifts and the axes cannot be broadcast together")
    pairs = tuple((shifts[k % len(shifts)], axes[k % len(axes)]) for k in range(max(len(shifts), len(axes))))
    totals = tuple(
        sum(by * (each == k) for by, each in pairs) % max(extent, 1) for k, extent in enumerate(a.shape)
    )
    return jit.unchecked(tabulate, a.shape, shifted_item, a, totals)


def as_pairs(given, rank):
    """Something for before and after each axis, broadcast as `np.pad` does."""
    rows = tuple(given[k] for k in range(len(given))) if np.ndim(given) == 2 else (given,)
    if len(rows) not in (1, rank):
        raise ValueError("np.pad() takes a number, a pair, or a pair for each axis")
    return tuple((as_tuple(row)[0], as_tuple(row)[-1]) for row in (rows[k % len(rows)] for k in range(rank)))


def source_of_padding(i, length, mode):
    if mode == "edge":
        return min(max(i, 0), length - 1)
    if mode == "wrap":
        return i % length
    period = 2 * length if mode == "symmetric" else max(2 * length - 2, 1)
    phase = i % period
    return phase if phase < length else period - phase - (mode == "symmetric")


def padded_item(position, a, widths, mode, fills):
    inside = tuple(i - width[0] for i, width in zip(position, widths, strict=True))
    if mode != "constant":
        return a[
            tuple(
                i if 0 <= i < n else source_of_padding(i, n, mode)
                for i, n in zip(inside, a.shape, strict=True)
            )
        ]
    for i, extent, fill in reversed(zip(inside, a.shape, fills, strict=True)):
        if not 0 <= i < extent:
            return a.dtype(fill[0]) if i < 0 else a.dtype(fill[1])
    return a[inside]


@jit.offers("numpy.pad")
def pad(array, pad_width, mode="constant", *, constant_values=0):
    a = np.asarray(array)
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        cp._refuse(
            "np.pad() has the modes constant, edge, wrap, reflect and symmetric; fill others by slices"
        )
    widths = as_pairs(pad_width, a.ndim)
    for width, extent in zip(widths, a.shape, strict=True):
        if min(width) < 0:
            raise ValueError("index can't contain negative values")
        require_countable(extent + float(width[0]) + float(width[1]))
        if mode != "constant" and extent == 0 and max(width) > 0:
            raise ValueError("can't extend an empty axis using modes other than 'constant'")
    shape = tuple(extent + sum(width) for extent, width in zip(a.shape, widths, strict=True))
    return tabulate(shape, padded_item, a, widths, mode, as_pairs(constant_values, a.ndim))


@jit.offers("numpy.meshgrid")
def meshgrid(*xi, copy=True, sparse=False, indexing="xy"):
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    vectors = tuple(np.reshape(np.asarray(each), -1) for each in xi)
    axes = tuple(1 - k if indexing == "xy" and len(xi) > 1 and k < 2 else k for k in range(len(xi)))
    shape = tuple(len(vectors[axis]) for axis in axes)

    def grid(vector, axis):
        line = vector[tuple(slice(None) if k == axis else None for k in range(len(xi)))]
        view = line if sparse else np.broadcast_to(line, shape)
        return view.copy() if copy else view

    return tuple(grid(vector, axis) for vector, axis in zip(vectors, axes, strict=True))


def index_along(position, dtype):
    return dtype(position[1:][position[0]])


@jit.offers("numpy.indices")
def indices(dimensions, dtype=int, sparse=False):
    shape = as_tuple(dimensions)
    if sparse:
        return tuple(counter(shape, k).astype(dtype) for k in range(len(shape)))
    return tabulate((len(shape), *shape), index_along, np.dtype(dtype))


@jit.offers("numpy.ix_")
def open_mesh(*args):
    vectors = tuple(np.flatnonzero(each) if np.asarray(each).dtype.kind == "b" else each for each in args)
    return meshgrid(*vectors, copy=False, sparse=True, indexing="ij")


@jit.offers("numpy.logspace")
def logspace(start, stop, num=50, endpoint=True, base=10.0, dtype=None):
    return np.asarray(np.power(base, np.linspace(start, stop, num, endpoint)), dtype)
