"""Parallel loops and the reductions of their iterations, and the totals of sums.

Floats are summed in float64. A sum of float64s also keeps the rounding error of each addition, as a pair.
"""

import builtins

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.reducing import by_blocks

MOST_ROUNDS = 1024
PARTIAL_ROUNDS = 32
MOST_LAST_PARTIALS = 4096


@jit.offers("cudapy._jit.both")
def both(x, y):
    return x and y


@jit.offers("cudapy._jit.either")
def either(x, y):
    return x or y


def zero_total(dtype):
    """The empty sum of numbers of that type."""
    if dtype.kind == "f" or dtype.kind == "c":
        zero = np.result_type(dtype, cp.float64)(0)
        return (zero, zero) if dtype == zero.dtype else zero
    return cp.uint64(0) if dtype.kind == "u" else 0


def add_totals(total, more):
    """`more` is a number, or another total."""
    if not isinstance(total, tuple):
        return total + more
    high, low = total
    term = more[0] if isinstance(more, tuple) else more
    rounded = high + term
    absorbed = rounded - high
    error = (high - (rounded - absorbed)) + (term - absorbed)
    error = cp.stop_gradient(error) if jit.is_traced() else error
    return rounded, low + (error + more[1] if isinstance(more, tuple) else error)


def value_of(total):
    if not isinstance(total, tuple):
        return total
    high, low = total
    return np.where(np.isfinite(low), high + low, high)


def fold_chunks(merge, identity, count, item, rounds):
    """Each thread folds `rounds` items, and neighbouring threads take neighbouring ones."""
    width = builtins.max(1, builtins.min(jit.row_threads(), count))
    chunks = (count + width * rounds - 1) // (width * rounds)
    partials = jit.allocate((chunks, width), cp.typeof(identity), False)

    def fold_own_items():
        total = identity
        for turn in range(rounds):
            offset = (cp.idy * rounds + turn) * width + cp.idx
            if offset < count:
                total = cp._like(merge(total, item(offset)), identity)
        jit.put(partials, (cp.idy, cp.idx), total)

    jit.launch((width, chunks), fold_own_items)
    return jit.flat(partials, chunks * width)


def fold_partials(merge, identity, partials):
    return fold_chunks(merge, identity, len(partials), lambda i: jit.item(partials, i), PARTIAL_ROUNDS)


def fold(merge, identity, count, item, least_rounds):
    """Merges `item(i)` for each `i` below `count`, in any order."""
    threads = jit.threads_to_fill()
    rounds = builtins.min(builtins.max((count + threads - 1) // threads, least_rounds), MOST_ROUNDS)
    partials = fold_chunks(merge, identity, count, item, rounds)
    while len(partials) > MOST_LAST_PARTIALS:
        partials = fold_partials(merge, identity, partials)
    if jit.like_gpu():
        cell = jit.allocate((), partials.dtype, False)
        rule = merge, identity, lambda total: total
        by_blocks(
            rule, lambda _row, i: jit.item(partials, i), (), len(partials), jit.flat(cell, 1), (1, 1), 1
        )
        return cp._like(jit.result(cell), identity)
    total = identity
    for partial in partials:
        total = cp._like(merge(total, partial), identity)
    return total


def identity_for(merge, start):
    if merge is np.add:
        return zero_total(cp.typeof(start))
    if merge is np.multiply or merge is np.bitwise_xor:
        return cp._like(1 if merge is np.multiply else 0, start)
    # The others give the same however often they meet it.
    return start


def merge_one(merge, total, more):
    return add_totals(total, more) if merge is np.add else merge(total, more)


@jit.offers("cudapy._jit.parallel_loop")
def parallel_loop(ranges, begin, iterate, merges, starts):
    """`iterate(counters, values)` runs one iteration, and gives the reductions' values after it.

    A thread that runs several calls `begin(number, count)` first, before it computes anything from the number.
    """
    shape = tuple(len(each) for each in ranges)

    def counters_at(position):
        return tuple(jit.item(each, i) for each, i in zip(ranges, position, strict=True))

    if len(starts) == 0:
        jit.launch(jit.threads_for(shape), lambda: iterate(counters_at(jit.own_position(shape)), ()))
        return ()

    def merge_all(totals, more):
        return tuple(merge_one(*each) for each in zip(merges, totals, more, strict=True))

    identities = tuple(identity_for(*each) for each in zip(merges, starts, strict=True))
    firsts = tuple(each[0] if isinstance(each, tuple) else each for each in identities)

    def contribution(offset):
        begin(offset, jit.size_of(shape))
        return iterate(counters_at(jit.unravel(offset, shape)), firsts)

    totals = merge_all(fold(merge_all, identities, jit.size_of(shape), contribution, 1), starts)
    return tuple(cp._like(value_of(total), start) for total, start in zip(totals, starts, strict=True))
