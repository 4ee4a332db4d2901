"""Collectives over the threads of a block that have not returned, in the order of their linear indices."""

import builtins
import operator

import cudapy as cp
from cudapy import cuda

ALL_LANES = 0xFFFFFFFF
MOST_WARPS = 32


def own_warp():
    place, shape = cuda.threadIdx, cuda.blockDim
    return (place.x + shape.x * (place.y + shape.y * place.z)) >> 5


def find_live_warps(speaks):
    """A bit for each warp, of which one lane `speaks`. The barrier also ends earlier reads of totals."""
    count = (cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z + 31) >> 5
    if cuda.syncthreads_count(speaks) == count:
        return cp.uint32((1 << count) - 1)
    live = cuda.shared.array(1, cp.uint32)
    if speaks:
        cuda.atomic.exch(live, 0, 0)
    cuda.syncthreads()
    if speaks:
        cuda.atomic.or_(live, 0, 1 << own_warp())
    cuda.syncthreads()
    return live[0]


def share(x):
    """Gives every thread the `x` of each warp's last lane, and the warps that have one."""
    speaks = cuda.ballot_sync(ALL_LANES, True) >> cuda.laneid == 1
    warps = find_live_warps(speaks)
    totals = cuda.shared.array(MOST_WARPS, cp.typeof(x))
    if speaks:
        totals[own_warp() & 31] = x
    cuda.syncthreads()
    return totals, warps


def fold(f, totals, warps, model):
    first = cuda.ffs(warps) - 1 & 31
    result = cp._like(totals[first], model)
    for warp in range(first + 1, 32 - cuda.clz(warps)):
        if warps >> (warp & 31) & 1:
            result = f(result, cp._like(totals[warp & 31], model))
    return result


def across_warps(f, x):
    return fold(f, *share(x), x)


def reduce(f, x):
    return across_warps(f, cp.warp.reduce(f, x))


def sum(x):
    return across_warps(operator.add, cp.warp.sum(x))


def min(x):
    return across_warps(builtins.min, cp.warp.min(x))


def max(x):
    return across_warps(builtins.max, cp.warp.max(x))


def scan(f, x):
    x = cp.warp.scan(f, x)
    totals, warps = share(x)
    earlier = warps & cp.uint32((1 << (own_warp() & 31)) - 1)
    return f(fold(f, totals, earlier, x), x) if earlier != 0 else x
