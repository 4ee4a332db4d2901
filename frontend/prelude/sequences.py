"""Python's built-ins over anything that a `for` loop takes."""

import cudapy as cp


def sum(iterable, start=0):
    start = cp._as_callers(start)
    for item in iterable:
        if isinstance(start, int):
            start += item
        else:
            start = start + item
    return start


def any(iterable):
    for item in iterable:
        if item:
            return True
    return False


def all(iterable):
    for item in iterable:
        if not item:
            return False
    return True


def map(function, *iterables):
    return (function(*items) for items in zip(*iterables, strict=False))


def count(iterable):
    return sum(1 for _ in iterable)


def contains(iterable, wanted):
    return any(item == wanted for item in iterable)


def in_range(x, bounds):
    start, stop, step = bounds
    inside = start <= x < stop if step > 0 else stop < x <= start
    return inside and (step == 1 or (cp.int64(x) - start) % step == 0)


def extreme(iterable, precedes, key, defaults):
    found = False
    for item in iterable:
        rank = item if key is None else key(item)
        if not found or precedes(rank, best_rank):  # noqa: F821
            best, best_rank = item, rank  # noqa: F841
        found = True
    if found:
        return best
    if not defaults:
        raise ValueError("min() or max() of an empty sequence")
    return defaults[0]


def nested(pools):
    if not pools:
        yield ()
    else:
        for first in pools[0]:
            for others in nested(pools[1:]):
                yield (first, *others)


def product(*iterables, repeat=1):
    return nested(tuple(cp._pool(iterable) for iterable in iterables) * repeat)


def ndindex(*shape):
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    for extent in extents:
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
    return nested(tuple(range(extent) for extent in extents))


def ndenumerate(arr):
    return ((index, arr[index]) for index in ndindex(arr.shape))
