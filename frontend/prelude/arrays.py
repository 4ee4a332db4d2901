"""Assignment to a slice, by the one thread that executes it."""

import numpy as np

import cudapy as cp


def fill(array, value):
    array[...] = value


def assign(target, value):
    if isinstance(value, np.ndarray) and value.ndim > 0:
        assign_array(target, value)
    elif isinstance(value, tuple) and (target.dtype.kind != "V" or isinstance(value[0], tuple)):
        assign_tuple(target, value)
    else:
        for i in range(len(target)):
            target[i] = value


def depth_of(value):
    return 1 + depth_of(value[0]) if isinstance(value, tuple) else int(cp._is_list(value))


def assign_tuple(target, items):
    if depth_of(items) < target.ndim:
        for row in target:
            assign_tuple(row, items)
    else:
        require_length(len(items), len(target))
        for i, item in enumerate(items):
            target[i] = item


def require_length(given, wanted):
    if given != wanted:
        raise ValueError(f"cannot assign {given} elements to an axis of {wanted}")


def byte_range(array):
    low = high = cp._address(array)
    for extent, stride in zip(array.shape, array.strides, strict=True):
        low += min((extent - 1) * stride, 0)
        high += max((extent - 1) * stride, 0)
    return low, high + array.itemsize


def ascends(array):
    """Whether C order visits rising addresses."""
    reach = array.itemsize
    rising = True
    for extent, stride in reversed(zip(array.shape, array.strides, strict=True)):
        rising = rising and (extent == 1 or stride >= reach)
        reach += (extent - 1) * stride
    return rising


def is_read_first(target, source, is_aligned, backwards):
    """Whether storing to the target in C order, or against it, leaves each element of the source until it is read."""
    target_low, target_high = byte_range(target)
    low, high = byte_range(source)
    is_safe = (target_high <= low) | (high <= target_low) | (target.size <= 1)
    if is_aligned:
        distance = cp._address(source) - cp._address(target)
        is_alike = source.itemsize == target.itemsize
        for extent, stride, other in zip(target.shape, target.strides, source.strides, strict=True):
            is_alike &= (extent == 1) | (stride == other)
        is_safe |= is_alike & (
            (distance == 0) | ((distance < 0 if backwards else distance > 0) & ascends(target))
        )
        if target.ndim == 1:
            step = abs(target.strides[0])
            gap = np.mod(distance, step)
            is_safe |= is_alike & (gap >= target.itemsize) & (gap + target.itemsize <= step)
    return is_safe


def require_apart(is_apart):
    if not is_apart:
        raise ValueError(
            "the two sides of this assignment overlap; give the value a .copy(), or write a loop"
        )


def assign_array(target, source):
    if source.ndim > target.ndim:
        cp._refuse("the value has more dimensions than the slice that it is assigned to; index it first")
    for given, wanted in zip(reversed(source.shape), reversed(target.shape), strict=False):
        if given != 1:
            require_length(given, wanted)
    target_low, target_high = byte_range(target)
    source_low, source_high = byte_range(source)
    backwards = False
    if target.size > 1 and target_low < source_high and source_low < target_high:
        is_shifted = target.shape == source.shape and target.strides == source.strides
        if not is_shifted or not (target.ndim == 1 or ascends(target)):
            raise ValueError("the two sides of this assignment overlap; copy through a local array")
        backwards = (target_low > source_low) == (target.strides[-1] > 0)
    copy(target, source, backwards)


def copy(target, source, backwards):
    for count in range(len(target)):
        i = len(target) - 1 - count if backwards else count
        part = source if source.ndim < target.ndim else source[0 if len(source) == 1 else i]
        if target.ndim == 1:
            target[i] = part
        else:
            copy(target[i], part, backwards)
