"""NumPy's reductions and the methods of its ufuncs, and Python's reductions of arrays and generators."""

import builtins

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.axes import (
    axes_of,
    checked_axis,
    counter,
    delivered,
    in_three_axes,
    picked,
    reduced_shape,
    replaced,
    shaped,
    tabulate,
)
from cudapy._library.folds import add_totals, value_of, zero_total
from cudapy._library.reducing import reduce
from cudapy._library.scans import scan, scan_in_order


def same(x):
    return x


def limit(dtype, highest):
    if dtype.kind == "b":
        return highest
    if dtype.kind in "iu":
        return dtype(np.iinfo(dtype).max if highest else np.iinfo(dtype).min)
    infinity = np.inf if highest else -np.inf
    return dtype(complex(infinity, infinity) if dtype.kind == "c" else infinity)


def is_among(ufunc, *ufuncs):
    return builtins.any(ufunc is each for each in ufuncs)


def identity_of(ufunc, dtype):
    """What changes no total, or None if the ufunc is not associative and commutative."""
    if is_among(
        ufunc, np.add, np.logical_or, np.logical_xor, np.bitwise_or, np.bitwise_xor, np.gcd, np.hypot
    ):
        return dtype(0)
    if is_among(ufunc, np.multiply, np.logical_and):
        return dtype(1)
    if is_among(ufunc, np.logaddexp, np.logaddexp2):
        return dtype(-np.inf)
    if is_among(ufunc, np.fmin, np.fmax) and dtype.kind in "fc":
        return dtype(np.nan)
    if is_among(ufunc, np.minimum, np.maximum, np.fmin, np.fmax):
        return limit(dtype, is_among(ufunc, np.minimum, np.fmin))
    return dtype(-1) if ufunc is np.bitwise_and else None


def total_dtype(ufunc, a, dtype, out):
    if dtype is not None:
        return np.dtype(dtype)
    given = a.dtype if out is None else np.result_type(a.dtype, out.dtype)
    if is_among(ufunc, np.add, np.multiply) and given.kind in "biu":
        return np.dtype(cp.uint64 if given.kind == "u" else cp.int64)
    sample = jit.ramp(1).astype(given)
    return ufunc(sample, sample).dtype


def working_dtype(dtype):
    return np.dtype(cp.float32) if dtype.kind == "f" and dtype.itemsize == 2 else dtype


def count_along(a, axis):
    return jit.size_of(picked(a.shape, axes_of(axis, a.ndim)))


def masked(a, where, fill):
    if not isinstance(where, np.ndarray):
        return a if where is True else np.where(where, a, fill)
    chosen = np.where(where, a, fill)
    if chosen.shape != a.shape:
        raise ValueError("where= does not broadcast to the shape of the array")
    return chosen


def reduced_operand(a, axis):
    """NumPy takes the axis 0 or -1 of a number."""
    a = np.asarray(a)
    return a, None if a.ndim == 0 else axis


@jit.offers("numpy.ufunc.reduce")
def reduce_with(ufunc, array, axis=0, dtype=None, out=None, keepdims=False, initial=None, where=True):
    given, along = reduced_operand(array, axis)
    result = total_dtype(ufunc, given, dtype, out)
    held = working_dtype(result)
    a, identity = np.asarray(given, result), identity_of(ufunc, held)
    if identity is None:
        return delivered(reduce_in_order(ufunc, a, along, keepdims, initial, where), out)
    if initial is None and is_among(ufunc, np.minimum, np.maximum, np.fmin, np.fmax):
        if isinstance(where, np.ndarray):
            raise ValueError("this reduction has no identity, so where= needs initial= too")
        if count_along(a, along) == 0:
            raise ValueError(
                "zero-size array to a reduction that has no identity: it is empty; pass initial="
            )
    merge = add_totals if ufunc is np.add else ufunc

    def finish(total):
        return value_of(total if initial is None else merge(total, held(initial)))

    start = zero_total(held) if ufunc is np.add else identity
    elements = masked(np.asarray(a, held), where, identity)
    return delivered(reduce(elements, along, keepdims, merge, start, finish, result), out)


def fold_row(position, ufunc, blocks, initial):
    row = blocks[position[0], :, position[1]]
    total = row.dtype(row[0] if initial is None else initial)
    for i in range(initial is None, len(row)):
        total = row.dtype(ufunc(total, row[i]))
    return total


def reduce_in_order(ufunc, a, axis, keepdims, initial, where):
    axes = axes_of(axis, a.ndim)
    if len(axes) != 1 or isinstance(where, np.ndarray):
        raise ValueError("this ufunc is not reorderable, so its reduce() takes one axis and no where=")
    blocks = in_three_axes(a, axes[0])
    if initial is None and blocks.shape[1] == 0:
        raise ValueError("zero-size array to a reduction that has no identity; pass initial=")
    totals = tabulate(blocks.shape[::2], fold_row, ufunc, blocks, initial)
    return shaped(totals, reduced_shape(a.shape, axes, keepdims))


@jit.offers("numpy.ufunc.accumulate")
def accumulate(ufunc, array, axis=0, dtype=None, out=None):
    a = np.asarray(array)
    if axis is None or a.ndim == 0:
        return accumulate(ufunc, np.reshape(a, -1), 0, dtype, out)
    result = total_dtype(ufunc, a, dtype, out)
    blocks = in_three_axes(a if dtype is None else np.asarray(a, result), checked_axis(axis, a.ndim))
    algorithm = scan_in_order if identity_of(ufunc, result) is None else scan
    totals = jit.unchecked(algorithm, ufunc, working_dtype(result), blocks, None)
    return delivered(np.asarray(jit.reshaped(totals, a.shape), result), out)


def fold_stretch(position, ufunc, a, axis, indices, held):
    k, length = position[axis], a.shape[axis]
    start, stop = indices[k], indices[k + 1] if k + 1 < len(indices) else length
    if not 0 <= start < length:
        raise IndexError(f"index {start} is out of bounds for reduceat() on an axis of {length}")
    total = held(a[replaced(position, axis, start)])
    for i in range(start + 1, builtins.min(stop, length)):
        total = held(ufunc(total, held(a[replaced(position, axis, i)])))
    return total


@jit.offers("numpy.ufunc.reduceat")
def reduceat(ufunc, array, indices, axis=0, dtype=None, out=None):
    """One thread takes each stretch."""
    a, indices = np.asarray(array), np.asarray(indices, cp.int64)
    axis, result = checked_axis(axis, a.ndim), total_dtype(ufunc, a, dtype, out)
    held = np.result_type(result, cp.float64) if ufunc is np.add and result.kind in "fc" else result
    totals = tabulate(replaced(a.shape, axis, len(indices)), fold_stretch, ufunc, a, axis, indices, held)
    return delivered(totals.astype(result), out)


@jit.offers("numpy.ufunc.outer")
def outer(ufunc, first, second):
    first, second = np.asarray(first), np.asarray(second)
    return ufunc(first[(..., *(None for _ in second.shape))], second)


@jit.offers("numpy.sum _array.sum")
def sum(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
    return reduce_with(np.add, a, axis, dtype, out, keepdims, initial, where)


@jit.offers("numpy.prod _array.prod")
def prod(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
    return reduce_with(np.multiply, a, axis, dtype, out, keepdims, initial, where)


@jit.offers("numpy.min _array.min numpy.amin")
def min(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    return reduce_with(np.minimum, a, axis, None, out, keepdims, initial, where)


@jit.offers("numpy.max _array.max numpy.amax")
def max(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    return reduce_with(np.maximum, a, axis, None, out, keepdims, initial, where)


@jit.offers("numpy.any _array.any builtins.any")
def any(a, axis=None, out=None, keepdims=False, *, where=True):
    return reduce_with(np.logical_or, a, axis, cp.bool_, out, keepdims, None, where)


@jit.offers("numpy.all _array.all builtins.all")
def all(a, axis=None, out=None, keepdims=False, *, where=True):
    return reduce_with(np.logical_and, a, axis, cp.bool_, out, keepdims, None, where)


@jit.offers("numpy.count_nonzero")
def count_nonzero(a, axis=None, *, keepdims=False):
    return sum(np.asarray(a, cp.bool_), axis, keepdims=keepdims)


@jit.offers("numpy.cumsum _array.cumsum")
def cumsum(a, axis=None, dtype=None, out=None):
    return accumulate(np.add, a, axis, dtype, out)


@jit.offers("numpy.cumprod _array.cumprod")
def cumprod(a, axis=None, dtype=None, out=None):
    return accumulate(np.multiply, a, axis, dtype, out)


def after_identity(ufunc, x, axis, dtype, out, include_initial):
    if axis is None and np.ndim(x) > 1:
        raise ValueError("an array of more than one dimension needs an axis")
    totals = accumulate(ufunc, x, axis, dtype)
    if not include_initial:
        return delivered(totals, out)
    along = 0 if axis is None else checked_axis(axis, totals.ndim)
    first = np.full(replaced(totals.shape, along, 1), identity_of(ufunc, totals.dtype))
    return delivered(np.concatenate((first, totals), along), out)


@jit.offers("numpy.cumulative_sum")
def cumulative_sum(x, *, axis=None, dtype=None, out=None, include_initial=False):
    return after_identity(np.add, x, axis, dtype, out, include_initial)


@jit.offers("numpy.cumulative_prod")
def cumulative_prod(x, *, axis=None, dtype=None, out=None, include_initial=False):
    return after_identity(np.multiply, x, axis, dtype, out, include_initial)


def pair(first, second):
    return first, second


def second_of(best):
    return best[1]


def prefer(first, second, is_better):
    """A NaN beats every number, and the earlier of two equals wins."""
    (x, i), (y, j) = first, second
    ties = (x == y) | ((x != x) & (y != y))
    return np.where(np.where(ties, i < j, is_better | (x != x)), first, second)


def is_below(x, y):
    """NumPy orders complex numbers by their real parts, and then by their imaginary ones."""
    if x.dtype.kind != "c":
        return x < y
    return (x.real < y.real) | ((x.real == y.real) & (x.imag < y.imag))


def lesser(first, second):
    return prefer(first, second, is_below(first[0], second[0]) & (second[0] == second[0]))


def greater(first, second):
    return prefer(first, second, is_below(second[0], first[0]) & (second[0] == second[0]))


def alone_in_tuple(*items):
    return (items,)


def in_rising_order(merge, wants_least):
    """`merge`, for a thread that meets real elements by rising position. Those come in tuples of one."""

    def merged(best, more):
        if len(more) == 2:
            return merge(best, more)
        x, y = best[0], more[0][0]
        return np.where((x == x) & (not (y >= x if wants_least else y <= x)), more[0], best)

    return merged


def find_best(array, given_axis, keepdims, merge, wants_least):
    a, axis = reduced_operand(array, given_axis)
    if count_along(a, axis) == 0:
        raise ValueError("an empty array has no least or greatest element")
    positions = jit.ramp(a.shape) if axis is None else counter(a.shape, checked_axis(axis, a.ndim))
    if a.ndim == 0:
        return cp.int64(0)
    # If no element beats this one, all are equal to it.
    worst = limit(a.dtype, wants_least), cp.int64(0)
    if a.dtype.kind in "biuf" and (axis is not None or a.ndim == 1):
        pairs = jit.elementwise(alone_in_tuple, a, positions)
        return reduce(pairs, axis, keepdims, in_rising_order(merge, wants_least), worst, second_of, cp.int64)
    return reduce(jit.elementwise(pair, a, positions), axis, keepdims, merge, worst, second_of, cp.int64)


@jit.offers("numpy.argmin _array.argmin")
def argmin(a, axis=None, out=None, *, keepdims=False):
    return delivered(find_best(a, axis, keepdims, lesser, True), out)


@jit.offers("numpy.argmax _array.argmax")
def argmax(a, axis=None, out=None, *, keepdims=False):
    return delivered(find_best(a, axis, keepdims, greater, False), out)


def widen_bounds(bounds, more):
    return np.minimum(bounds[0], more[0]), np.maximum(bounds[1], more[1])


def reduce_bounds(a, axis, keepdims, finish, dtype):
    """`finish` takes the least and the greatest element, as a pair."""
    if count_along(a, axis) == 0:
        raise ValueError("an empty array has no least or greatest element")
    none = limit(a.dtype, True), limit(a.dtype, False)
    return reduce(jit.elementwise(pair, a, a), axis, keepdims, widen_bounds, none, finish, dtype)


def bounds_of(a):
    """On the host, so it waits for the device."""
    return reduce_bounds(a, None, False, same, cp.typeof((a.dtype(0), a.dtype(0))))


@jit.offers("numpy.ptp")
def ptp(a, axis=None, out=None, keepdims=False):
    a = np.asarray(a)
    return delivered(reduce_bounds(a, axis, keepdims, lambda bounds: bounds[1] - bounds[0], a.dtype), out)


@jit.offers("numpy.array_equal")
def array_equal(a1, a2, equal_nan=False):
    a, b = np.asarray(a1), np.asarray(a2)
    if a.ndim != b.ndim:
        return False
    return a.shape == b.shape and all((a == b) | (equal_nan & (a != a) & (b != b)))


@jit.offers("numpy.array_equiv")
def array_equiv(a1, a2):
    a, b = np.asarray(a1), np.asarray(a2)
    rank = builtins.min(a.ndim, b.ndim)
    pairs = zip(a.shape[a.ndim - rank :], b.shape[b.ndim - rank :], strict=True)
    return builtins.all(m in (1, n) or n == 1 for m, n in pairs) and all(a == b)


@jit.offers("numpy.allclose")
def allclose(a, b, rtol=1e-05, atol=1e-08, equal_nan=False):
    return all(np.isclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan))


@jit.offers("builtins.sum")
def sum_items(iterable, start=0):
    if not jit.is_generator(iterable):
        return start + sum(iterable, 0)
    if jit.item_type(iterable)[1] > 0 or jit.is_one_to_one(iterable):
        return start + sum(jit.as_array(iterable), 0)
    return start + sum(jit.split(iterable, builtins.sum))


def unless_later_nan(x, position, instead):
    """Python's `min` and `max` keep a NaN only if it comes first."""
    return np.where((x != x) & (position > 0), instead, x)


def items_to_compare(iterable, highest):
    items = jit.as_array(iterable)
    if items.ndim != 1:
        cp._refuse("min() and max() compare single numbers; use the array's own min() or max()")
    if items.dtype.kind != "f":
        return items
    return jit.elementwise(unless_later_nan, items, jit.ramp(items.shape), limit(items.dtype, highest))


@jit.offers("builtins.min")
def least_item(iterable):
    if jit.item_type(iterable)[0].kind == "V":
        return builtins.min(iterable)
    return min(items_to_compare(iterable, True))


@jit.offers("builtins.max")
def greatest_item(iterable):
    if jit.item_type(iterable)[0].kind == "V":
        return builtins.max(iterable)
    return max(items_to_compare(iterable, False))
