"""Reduces an array expression along axes, under a function that is associative and commutative.

A first kernel shares out each result's elements among enough threads to fill the device. If that leaves several
totals for a result, a second merges them, or if there are very many, two do.
The grouping depends only on shapes, strides and the device.
"""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy import cuda
from cudapy._library.axes import axes_of, divide_up, other_axes, permuted, picked, position_in, reduced_shape
from cudapy._library.folds import add_totals
from cudapy._library.stores import fill_in_order

ALL_LANES = 0xFFFFFFFF
WARP = 32
BLOCK = 256
LANE_BYTES = 32
MOST_ITEMS = 16
RUNS = 2
# So many arrays are mostly shifted views of one, whose runs are not aligned.
LEAST_ARRAYS_TO_INTERLEAVE = 5
LEAST_ROUNDS = 4
BLOCKS_PER_PROCESSOR = 32
# A shorter row would leave most of a warp, or of the lanes of a core, idle.
LEAST_FOR_A_WARP = 64
LEAST_FOR_LANES = 256
LEAST_GPU_SPAN = 16
MOST_PARTIALS_FOR_A_BLOCK = 8192
CPU_SPAN = 256


def reduce(x, axis, keepdims, merge, identity, finish, dtype):
    """Gives `dtype(finish(total))`. `merge` takes a total, and an element or another total."""
    rule = merge, identity, finish
    is_plain = jit.on_host() and not jit.is_traced() and cp._is_constant((axis, keepdims))
    if is_plain and keepdims and x.ndim > 1 and isinstance(axis, int) and axis in (-1, x.ndim - 1):
        return jit.step(("fold", rule), (*x.shape[:-1], 1), dtype, x)
    postponed = jit.postponed(x) if axis is None and x.ndim > 0 else None
    alone = jit.fuse(x, x.shape)
    if postponed is None:
        return reduce_fused(x.shape, *alone, axis, keepdims, rule, dtype)

    def reduce_and_store():
        stores, compute, operands = postponed
        if all(each[0].shape == x.shape for each in stores) and (x.ndim == 1 or jit.is_dense(*operands)):
            return reduce_fused(x.shape, compute, operands, axis, keepdims, rule, dtype)
        for each in stores:
            fill_in_order(*each)
        return reduce_fused(x.shape, *alone, axis, keepdims, rule, dtype)

    return jit.fill_postponed(reduce_and_store)


def reduce_fused(extents, compute, fused, axis, keepdims, rule, dtype):
    merge, identity, finish = rule
    axes = axes_of(axis, len(extents))
    kept = other_axes(axes, len(extents))
    outer, inner, shape = picked(extents, kept), picked(extents, axes), reduced_shape(extents, axes, keepdims)
    operands = fused if axis is None else tuple(permuted(each, kept + axes) for each in fused)

    def total_here(*position):
        if merge is add_totals and jit.is_numbas():
            # Numba keeps no rounding errors, which would cost a short sum most of its time.
            start = identity[0] if isinstance(identity, tuple) else identity
            return dtype(finish(fold_here(merge, start, outer + inner, compute, operands, *position)))
        return dtype(finish(fold_here(merge, identity, outer + inner, compute, operands, *position)))

    is_here = len(extents) == 0 or jit.stays_here(jit.size_of(extents), operands)
    if len(shape) == 0 and is_here:
        return total_here()
    result = jit.allocate(shape, dtype, False)
    results = jit.flat(result, result.size)
    if is_here:
        for row in range(len(results)):
            results[row] = total_here(*position_in(row, outer))
    else:
        jit.unchecked(launch_passes, rule, compute, operands, outer, inner, results)
    return jit.result(result) if len(shape) == 0 else result


def fold_here(merge, total, shape, compute, operands, *position):
    if len(position) == len(shape):
        return cp._like(merge(total, compute(position, operands)), total)
    for i in range(shape[len(position)]):
        total = fold_here(merge, total, shape, compute, operands, *position, i)
    return total


def launch_passes(rule, compute, operands, outer, inner, results):
    if len(inner) > 1:
        backwards = spacing(operands, len(outer)) < spacing(operands, -1)
        order = tuple(len(inner) - 1 - k if backwards else k for k in range(len(inner)))
        moved = tuple(range(len(outer))) + tuple(len(outer) + k for k in order)
        turned = tuple(permuted(each, moved) for each in operands)
        partials = merge_axes(rule, compute, turned, outer, picked(inner, order), results)
    else:
        partials = first_pass(rule, compute, operands, outer, inner, results)
    if len(outer) > 0 and jit.like_gpu() and partials.shape[1] > MOST_PARTIALS_FOR_A_BLOCK:
        segments = segments_for(*partials.shape, items_for(partials.itemsize))
        partials = merge_by_blocks(rule, partials, results, segments)
    count, length = partials.shape
    if length > 1:
        if jit.like_gpu() and (count == 1 or length >= LEAST_FOR_A_WARP):
            merge_by_blocks(rule, partials, results, 1)
        else:
            by_threads(rule, lambda row, i: partials[row[0], i], (count,), length, results, length)


def merge_by_blocks(rule, partials, results, segments):
    count, length = partials.shape
    reading = reading_of((partials,))
    return by_blocks(rule, lambda row, i: partials[row[0], i], (count,), length, results, reading, segments)


def arrays_among(operands):
    return tuple(each for each in operands if isinstance(each, np.ndarray))


def spacing(operands, axis):
    """How far apart in memory the operands' elements lie along an axis."""
    return sum(abs(each.strides[axis]) * (cp._address(each) != 0) for each in arrays_among(operands))


def even_step(a, first):
    """The stride of the axes from `first` on, if they can be walked as one, and whether they can."""
    step, size, is_even = 0, 1, True
    for extent, stride in reversed(zip(a.shape[first:], a.strides[first:], strict=True)):
        step = stride if size == 1 else step
        is_even &= (extent == 1) | (stride == step * size)
        size *= extent
    return step, is_even


def merge_axes(rule, compute, operands, outer, inner, results):
    rank, length = len(outer), jit.size_of(inner)
    if not all(even_step(each, rank)[1] for each in arrays_among(operands)):
        return first_pass(rule, compute, operands, outer, inner, results)

    def merged(a):
        if not isinstance(a, np.ndarray):
            return a
        return jit.strided(a, (*outer, length), (*a.strides[:rank], even_step(a, rank)[0]))

    return first_pass(rule, compute, tuple(merged(each) for each in operands), outer, (length,), results)


def items_for(itemsize):
    """How many elements a lane reads at once."""
    return 1 << (max(1, min(LANE_BYTES // itemsize, MOST_ITEMS)).bit_length() - 1)


def items_among(operands):
    """A ramp, whose address is a constant, has no memory to read."""
    sizes = (1 if cp._is_constant(cp._address(each)) else each.itemsize for each in arrays_among(operands))
    return items_for(max(1, 1, *sizes))


def reading_of(operands):
    """That count, and how many of them are neighbours, for one wide load."""
    items = items_among(operands)
    return items, 1 if len(arrays_among(operands)) >= LEAST_ARRAYS_TO_INTERLEAVE else max(items // RUNS, 1)


def lies_along_rows(operands, outer):
    return outer[-1] == 1 or not 0 < spacing(operands, len(outer) - 1) < spacing(operands, -1)


def segments_for(count, length, items):
    wanted = divide_up(jit.processors() * BLOCKS_PER_PROCESSOR, max(count, 1))
    segments = divide_up(length, BLOCK * items * LEAST_ROUNDS)
    if count == 1 and segments > 1:
        # While processors stand idle, fewer rounds end sooner.
        segments = max(segments, min(divide_up(length, BLOCK * items), jit.processors()))
    return min(wanted, segments)


def one_block_a_row(shape, operands):
    """Whether a GPU reduces the last axis by blocks, and shares no row among several."""
    outer, length = shape[:-1], shape[-1]
    if length < LEAST_FOR_A_WARP or not lies_along_rows(operands, outer):
        return False
    return segments_for(jit.size_of(outer), length, items_among(operands)) == 1


def first_pass(rule, compute, operands, outer, inner, results):
    """Gives the totals of each result's segments. If there is one segment, it has written the results instead."""
    length, count = jit.size_of(inner), max(len(results), 1)

    def item(row, i):
        return compute((*row, *position_in(i, inner)), operands)

    along_rows = len(inner) > 0
    if len(outer) > 0 and len(inner) > 0:
        along_rows = lies_along_rows(operands, outer)
    if jit.like_gpu():
        if along_rows and length >= LEAST_FOR_A_WARP:
            segments = segments_for(count, length, items_among(operands))
            return by_blocks(rule, item, outer, length, results, reading_of(operands), segments)
    elif along_rows and length > LEAST_FOR_LANES:
        return by_lanes(rule, item, outer, length, results)
    span = CPU_SPAN
    if jit.like_gpu():
        least = max(LEAST_GPU_SPAN, 2 * cp.typeof(rule[1]).itemsize)
        span = max(least, divide_up(length, divide_up(jit.threads_to_fill(), count)))
        span = max(span, length) if length < LEAST_FOR_A_WARP else span
    return by_threads(rule, item, outer, length, results, span)


def new_partials(identity, shape):
    return jit.allocate(shape, cp.typeof(identity), False)


def leave(total, rule, results, partials, row, segment):
    if partials.shape[1] == 0:
        results[row] = results.dtype(rule[2](total))
    else:
        partials[row, segment] = total


def by_threads(rule, item, outer, length, results, span):
    """A thread takes `span` elements of one result, and its neighbours take those of the next results."""
    merge, identity, _ = rule
    segments = max(divide_up(length, span), 1)
    partials = new_partials(identity, (segments if segments > 1 else 0, len(results))).T
    width = outer[-1] if len(outer) > 0 else 1

    def fold_span():
        row = (*position_in(cp.idz, outer[:-1]), cp.idx) if len(outer) > 0 else ()
        total = identity
        for i in range(cp.idy * span, min((cp.idy + 1) * span, length)):
            total = cp._like(merge(total, item(row, i)), identity)
        leave(total, rule, results, partials, cp.idz * width + cp.idx, cp.idy)

    jit.launch((width, segments, jit.size_of(outer[:-1])), fold_span)
    return partials


def by_lanes(rule, item, outer, length, results):
    """Neighbouring threads take neighbouring elements, so that a core runs them as the lanes of a vector."""
    merge, identity, _ = rule
    wanted = divide_up(jit.threads_to_fill(), WARP * max(len(results), 1))
    rounds = max(CPU_SPAN, divide_up(length, WARP * wanted))
    segments = divide_up(length, WARP * rounds)
    partials = new_partials(identity, (len(results), segments * WARP))

    def fold_lane():
        row, whole = position_in(cp.idz, outer), length // WARP
        total = identity
        for turn in range(cp.idy * rounds, min((cp.idy + 1) * rounds, whole)):
            total = cp._like(merge(total, item(row, turn * WARP + cp.idx)), identity)
        if cp.idy == segments - 1 and whole * WARP + cp.idx < length:
            total = cp._like(merge(total, item(row, whole * WARP + cp.idx)), identity)
        partials[cp.idz, cp.idy * WARP + cp.idx] = total

    jit.launch((WARP, segments, len(results)), fold_lane)
    return partials


def row_width(count, length, items):
    """How many threads of a block share a row."""
    width = BLOCK if count == 1 else WARP
    while width < BLOCK and width * items * LEAST_ROUNDS < length:
        width *= 2
    return width


def fold_in_block(rule, item, length, reading, turns, for_all):
    """The total of a row of the block's threads, for the first or for all. Neighbouring threads read neighbouring runs."""
    merge, identity, _ = rule
    items, run = reading
    gap = cuda.blockDim.x * run

    def merged(total, more):
        return cp._like(merge(total, more), identity)

    def with_runs(total, start, count):
        for value in tuple(item(start + k // run * gap + k % run) for k in range(count * run)):
            total = merged(total, value)
        return total

    total = identity
    for turn in turns:
        first = turn * cuda.blockDim.x * items + cuda.threadIdx.x * run
        if first + (items // run - 1) * gap <= length - run:
            total = with_runs(total, first, items // run)
        else:
            while first <= length - run:
                total = with_runs(total, first, 1)
                first += gap
            for i in range(first, length):
                total = merged(total, item(i))
    for step in (16, 8, 4, 2, 1):
        total = merged(total, cuda.shfl_xor_sync(ALL_LANES, total, step))
    warps = cuda.blockDim.x // WARP
    first = cuda.threadIdx.y * warps
    totals = cuda.shared.array(BLOCK // WARP, cp.typeof(identity))
    if cuda.threadIdx.x % WARP == 0:
        totals[first + cuda.threadIdx.x // WARP] = total
    cuda.syncthreads()
    if for_all or cuda.threadIdx.x == 0:
        total = cp._like(totals[first], identity) if for_all else total
        for warp in range(1, warps):
            total = merged(total, totals[first + warp])
    if for_all:
        cuda.syncthreads()  # The row's next reduction uses the same array.
    return total


def by_blocks(rule, item, outer, length, results, reading, segments):
    """Each row of a block's threads takes a segment."""
    items = reading[0]
    _, identity, finish = rule
    partials = new_partials(identity, (len(results), segments if segments > 1 else 0))
    width = row_width(len(results), length, items)
    rounds = divide_up(length, width * items * segments)
    # In a loop, the last block to finish saves a second launch. Once alone, the counter would cost as much.
    merges = jit.may_repeat() and len(results) == 1 and segments > 1
    finished = jit.counter(merges) if jit.may_repeat() else None

    def arrives_last():
        cuda.threadfence()
        is_last = cuda.atomic.inc(finished, 0, cp.uint32(segments - 1)) == segments - 1
        cuda.threadfence()
        return is_last

    def merge_segments():
        own = reading_of((partials,))
        turns = range(divide_up(segments, BLOCK * own[0]))
        total = fold_in_block(rule, lambda i: partials[0, i], segments, own, turns, False)
        if cuda.threadIdx.x == 0:
            results[0] = results.dtype(finish(total))

    def fold_segment():
        group, segment = divmod(cuda.blockIdx.x, segments)
        row = group * cuda.blockDim.y + cuda.threadIdx.y
        place, stop = (
            position_in(row, outer),
            min((segment + 1) * rounds, divide_up(length, cuda.blockDim.x * items)),
        )
        turns = range(segment * rounds, stop if row < len(results) else 0)
        total = fold_in_block(rule, lambda i: item(place, i), length, reading, turns, False)
        if cuda.threadIdx.x == 0 and row < len(results):
            leave(total, rule, results, partials, row, segment)
        if merges and cuda.syncthreads_or(cuda.threadIdx.x == 0 and arrives_last()):
            merge_segments()

    height = BLOCK // width
    fold_segment[divide_up(len(results), height) * segments, (width, height)]()
    return partials[:, :0] if merges else partials
