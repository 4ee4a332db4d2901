"""Makes and rearranges the arrays of one thread.

`small.tabulate(shape, f, *operands)` is the array of `f(position, *operands)`. It may call `f` only where an
element is read, so `f` reads arrays through its operands alone.
"""

import numpy as np

import cudapy as cp
from cudapy import _small as small


def chosen_type(dtype, otherwise):
    return otherwise if dtype is None else np.dtype(dtype)


def converted(a, dtype):
    if dtype.kind != "c" and a.dtype.kind == "c":
        return cp._broadcast(lambda x: dtype(x.real), a)
    return cp._broadcast(dtype, a)


@small.offers("numpy.asarray numpy.asanyarray")
def asarray(a, dtype=None):
    if not isinstance(a, np.ndarray):
        return small.stacked(a, dtype)
    return a if dtype is None or a.dtype == dtype else converted(a, np.dtype(dtype))


@small.offers("cudapy._small.with_axes numpy.atleast_1d")
def with_axes(a):
    array = asarray(a)
    if not isinstance(array, np.ndarray):
        return small.stacked((array,))
    return array[None] if array.ndim == 0 else array


@small.offers("numpy.astype _array.astype")
def astype(a, dtype, copy=True):
    if not isinstance(a, np.ndarray) or not copy:
        return asarray(a, dtype)
    return converted(a, np.dtype(dtype))


@small.offers("numpy.array")
def array(object, dtype=None, *, copy=True):
    if not isinstance(object, np.ndarray) or not copy:
        return asarray(object, dtype)
    return small.stored(converted(object, chosen_type(dtype, object.dtype)))


@small.offers("numpy.copy _array.copy")
def copy(a):
    return array(a)


def checked_shape(shape):
    extents = shape if isinstance(shape, tuple) else (shape,)
    for extent in extents:
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
    return extents


@small.offers("numpy.full")
def full(shape, fill_value, dtype=None):
    value = asarray(fill_value, dtype)
    if isinstance(value, np.ndarray):
        return array(np.broadcast_to(value, checked_shape(shape)))
    return small.stored(small.tabulate(checked_shape(shape), lambda _: value))


@small.offers("numpy.zeros numpy.empty")
def zeros(shape, dtype=None):
    return full(shape, 0, chosen_type(dtype, cp.float64))


@small.offers("numpy.ones")
def ones(shape, dtype=None):
    return full(shape, 1, chosen_type(dtype, cp.float64))


@small.offers("numpy.full_like")
def full_like(a, fill_value, dtype=None, *, shape=None):
    model = asarray(a)
    return full(np.shape(model) if shape is None else shape, fill_value, chosen_type(dtype, model.dtype))


@small.offers("numpy.zeros_like numpy.empty_like")
def zeros_like(a, dtype=None, *, shape=None):
    return full_like(a, 0, dtype, shape=shape)


@small.offers("numpy.ones_like")
def ones_like(a, dtype=None, *, shape=None):
    return full_like(a, 1, dtype, shape=shape)


@small.offers("numpy.eye")
def eye(N, M=None, k=0, dtype=None):
    kind = chosen_type(dtype, cp.float64)
    return small.tabulate(checked_shape((N, N if M is None else M)), lambda at: kind(at[1] - at[0] == k))


@small.offers("numpy.identity")
def identity(n, dtype=None):
    return eye(n, dtype=dtype)


@small.offers("numpy.arange")
def arange(start, stop=None, step=1, dtype=None):
    first, end = (0, start) if stop is None else (start, stop)
    if isinstance(first + end + step, int):
        count, kind = len(range(first, end, step)), chosen_type(dtype, cp.int64)
    else:
        count, kind = max(int(np.ceil((end - first) / step)), 0), chosen_type(dtype, cp.float64)
    return small.tabulate(count, lambda at: kind(first + at[0] * (first + step - first)))


@small.offers("numpy.linspace")
def linspace(start, stop, num=50, endpoint=True, retstep=False, dtype=None):
    kind = chosen_type(dtype, np.result_type(start * 1.0, stop * 1.0))
    step = (stop - start) / max(num - 1 if endpoint else num, 1)

    def point(at):
        value = np.where(endpoint and 0 < at[0] == num - 1, stop, at[0] * step + start)
        return kind(np.floor(value) if kind.kind in "iu" else value)

    points = small.tabulate(checked_shape(num), point)
    return (points, step if num > endpoint else np.nan) if retstep else points


@small.offers("numpy.logspace")
def logspace(start, stop, num=50, endpoint=True, base=10.0):
    return base ** linspace(start, stop, num, endpoint)


@small.offers("numpy.meshgrid")
def meshgrid(*xi, indexing="xy"):
    if indexing not in ("xy", "ij"):
        cp._refuse("the indexing of np.meshgrid() is 'xy' or 'ij'")
    if indexing == "xy" and len(xi) > 1:
        turned = meshgrid(xi[1], xi[0], *xi[2:], indexing="ij")
        return (turned[1], turned[0], *turned[2:])
    axes = ix_(*(ravel(each) for each in xi))
    extents = tuple(each.size for each in axes)
    return tuple(converted(np.broadcast_to(each, extents), each.dtype) for each in axes)


@small.offers("numpy.ix_")
def ix_(*args):
    return tuple(asarray(each)[replaced((None,) * len(args), k, slice(None))] for k, each in enumerate(args))


@small.offers("numpy.isscalar")
def isscalar(element):
    return isinstance(element, (int, float, complex, str, np.number))


@small.offers("numpy.shape")
def shape(a):
    array = asarray(a)
    return array.shape if isinstance(array, np.ndarray) else ()


@small.offers("numpy.ndim")
def ndim(a):
    return len(shape(a))


@small.offers("numpy.size")
def size(a):
    return with_axes(a).size


@small.offers("_array.item")
def item(a):
    if a.size != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    return small.at(a, (0,) * a.ndim).item()


@small.offers("cudapy._small.part")
def part(a, name):
    return getattr(a, name)


def unravel(offset, extents):
    if len(extents) == 1:
        return (offset,)
    return (*unravel(np.floor_divide(offset, extents[-1]), extents[:-1]), np.mod(offset, extents[-1]))


@small.offers("_array.flatten")
def flatten(a):
    return small.tabulate(a.size, lambda at, x: small.at(x, unravel(at[0], x.shape)), with_axes(a))


@small.offers("numpy.ravel")
def ravel(a):
    return with_axes(a).ravel()


@small.offers("numpy.reshape")
def reshape(a, shape):
    return with_axes(a).reshape(shape)


@small.offers("numpy.transpose")
def transpose(a, axes=None):
    return asarray(a).T if axes is None else asarray(a).transpose(axes)


def replaced(items, axis, item):
    return (*items[:axis], item, *items[axis + 1 :])


@small.offers("numpy.flip")
def flip(m, axis=None):
    a = asarray(m)
    if axis is None:
        return a[(slice(None, None, -1),) * a.ndim]
    return a[(*(slice(None),) * small.axis(axis, a.ndim), slice(None, None, -1))]


@small.offers("numpy.roll")
def roll(a, shift, axis=None):
    array = asarray(a)
    if axis is None and array.ndim > 1:
        return roll(flatten(array), shift).reshape(array.shape)
    along = small.axis(0 if axis is None else axis, array.ndim)

    def element(at, x):
        return small.at(x, replaced(at, along, np.mod(at[along] - shift, x.shape[along])))

    return small.tabulate(array.shape, element, array)


@small.offers("numpy.diff")
def diff(a, n=1, axis=-1):
    array = asarray(a)
    for _ in cp.unroll(range(n)):
        before = (slice(None),) * small.axis(axis, array.ndim)
        later, earlier = array[(*before, slice(1, None))], array[(*before, slice(None, -1))]
        array = later != earlier if array.dtype.kind == "b" else later - earlier
    return array


def joined_element(at, parts, axis, dtype):
    length = parts[0].shape[axis]
    if len(parts) == 1 or at[axis] < length:
        return dtype(small.at(parts[0], at))
    return joined_element(replaced(at, axis, at[axis] - length), parts[1:], axis, dtype)


@small.offers("numpy.concatenate numpy.concat")
def concatenate(arrays, axis=0):
    parts = tuple(flatten(with_axes(each)) if axis is None else asarray(each) for each in arrays)
    along = small.axis(0 if axis is None else axis, parts[0].ndim)
    length = 0
    for each in parts:
        small.prefer_constants(each.shape)
        if replaced(each.shape, along, 0) != replaced(parts[0].shape, along, 0):
            raise ValueError("the arrays must have the same shape, except along the axis that is joined")
        length += each.shape[along]
    dtype = np.result_type(*parts)
    extents = replaced(parts[0].shape, along, length)
    return small.tabulate(extents, lambda at, *each: joined_element(at, each, along, dtype), *parts)


@small.offers("numpy.append")
def append(arr, values, axis=None):
    return concatenate((arr, values), axis)


@small.offers("numpy.stack")
def stack(arrays, axis=0):
    along = small.axis(axis, ndim(arrays[0]) + 1)
    if ndim(arrays[0]) == 0:
        return array(arrays)
    return concatenate(tuple(asarray(each)[(*(slice(None),) * along, None)] for each in arrays), along)


@small.offers("numpy.hstack")
def hstack(tup):
    return concatenate(tuple(with_axes(each) for each in tup), 0 if ndim(tup[0]) < 2 else 1)


@small.offers("numpy.r_")
def r_(index):
    parts = index if isinstance(index, tuple) else (index,)
    if any(isinstance(part, (slice, str)) for part in parts):
        cp._refuse("np.r_ takes arrays and numbers in a thread; write np.arange() for a slice")
    dtype = np.result_type(*(part if ndim(part) == 0 else asarray(part) for part in parts))
    return concatenate(tuple(asarray(with_axes(part), dtype) for part in parts))


@small.offers("numpy.vstack")
def vstack(tup):
    return concatenate(tuple(each if ndim(each) > 1 else with_axes(each)[None] for each in tup))


@small.offers("numpy.column_stack")
def column_stack(tup):
    return concatenate(tuple(each if ndim(each) > 1 else with_axes(each)[:, None] for each in tup), 1)


@small.offers("numpy.block")
def block(arrays):
    if not isinstance(arrays[0], tuple):
        return hstack(arrays)
    return vstack(tuple(hstack(tuple(np.atleast_2d(each) for each in row)) for row in arrays))
