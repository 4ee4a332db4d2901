"""Products of matrices and of stacks of them: on a GPU's tiles, by NumPy or CuPy, or as sums.

The way depends only on the shapes, the dtypes and the device, so a product has the same bits wherever it is used.
"""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.axes import divide_up, position_in, tabulate
from cudapy._library.reductions import working_dtype
from cudapy._library.stores import overlap, run_length, store_by_position, store_run

# Fewer multiplications than this take less time here than a call of NumPy's or CuPy's does.
LEAST_TO_DELEGATE = 1 << 14
LEAST_TO_DELEGATE_ON_GPU = 1 << 20
# Thinner matrices would leave most of a tile empty.
LEAST_SIDE = 8
LEAST_AREA = 256
# Blocks walk this many rows of tiles together, so that what they read stays in the cache.
BAND = 8
LEAST_STEPS_TO_SHARE = 8
# Large tiles are the faster if their rounds keep this share of the device busy.
LEAST_BUSY = 0.85
LEAST_BUSY_NARROW = 0.6
LINE_BYTES = 16
LEAST_USES_TO_COPY = 1536
LEAST_USES_TO_COPY_NARROW = 512


def product_shape(a, b):
    return (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])


def is_narrow(dtype):
    return dtype.kind == "f" and dtype.itemsize < 4


def is_delegated(a, b, dtype):
    if dtype.kind not in "fc" or not jit.on_host():
        return False
    work = max(float(a.size) * b.shape[-1], float(b.size) * a.shape[-2])
    # The derivative of a sum takes an atomic addition for each multiplication.
    least = LEAST_TO_DELEGATE_ON_GPU if jit.like_gpu() and not jit.is_traced() else LEAST_TO_DELEGATE
    return work >= least and jit.can_delegate()


def without_tiles(a, b, dtype):
    if is_narrow(dtype):
        wide = without_tiles(*(jit.stored(each.astype(cp.float32)) for each in (a, b)), working_dtype(dtype))
        return jit.stored(wide.astype(dtype))
    if is_delegated(a, b, dtype):
        return jit.delegate("numpy.matmul", ((dtype, max(a.ndim, b.ndim)),), a, b)[0]
    return np.sum(a[..., None] * b[..., None, :, :], -2, dtype)


def has_tiles(a, b, dtype):
    """cuBLAS has tensor cores for wider floats, which tiles lack."""
    if dtype.kind == "b" or not jit.like_gpu():
        return False
    rows, columns = a.shape[-2], b.shape[-1]
    is_thick = min(rows, columns) >= LEAST_SIDE and rows * columns >= LEAST_AREA and a.shape[-1] > 0
    return is_thick and not (dtype.itemsize > 4 and is_delegated(a, b, dtype))


def count_blocks(shape, tile):
    return jit.size_of(shape[:-2]) * divide_up(shape[-2], tile[0]) * divide_up(shape[-1], tile[1])


def shares_for(a, b, dtype):
    """Among how many blocks the depth of each tile is shared, where there are too few tiles to fill the device."""
    tile = small_tile(dtype)
    blocks = max(count_blocks(product_shape(a, b), tile), 1)
    return max(min(a.shape[-1] // (LEAST_STEPS_TO_SHARE * tile[2]), 2 * jit.processors() // blocks), 1)


def suits_tiles(a, b, dtype):
    """Whether one block computes each tile."""
    return has_tiles(a, b, dtype) and shares_for(a, b, dtype) == 1


def small_tile(dtype):
    """Rows, columns, the depth of one step, and threads."""
    return (64, 64, 64 if is_narrow(dtype) else 32, 128) if dtype.itemsize <= 4 else (64, 64, 16, 256)


def own_tile(shape, tile):
    """The block's matrix in the stack, and its first row and column there."""
    down, across = divide_up(shape[-2], tile[0]), divide_up(shape[-1], tile[1])
    matrix, number = divmod(cp.blockIdx.x, down * across) if len(shape) > 2 else (0, cp.blockIdx.x)
    band, within = divmod(number, BAND * across)
    column, row = divmod(within, min(down - band * BAND, BAND))
    return position_in(matrix, shape[:-2]), (band * BAND + row) * tile[0], column * tile[1]


def multiply_tiles(a, b, dtype, target, finish, tile, span):
    """Given a `span`, the target has a first axis more, for the products of that many columns of `a` each."""
    rows, columns, depth, _ = tile
    matrix, i, j = own_tile(target.shape, tile)
    start = 0 if span is None else matrix[0] * span
    stop = a.shape[-1] if span is None else min(start + span, a.shape[-1])
    place = matrix if span is None else matrix[1:]
    left, right = a[(*place, ...)], b[(*place, ...)]
    total = working_dtype(dtype)(0)
    for k in range(start, stop, depth):
        total = total + cp.block.tile(left[i:, k:], (rows, depth)) @ cp.block.tile(
            right[k:, j:], (depth, columns)
        )
    if finish is None:
        target[(*matrix, slice(i, i + rows), slice(j, j + columns))] = total
    else:
        finish_tile(total.astype(dtype), target, finish, matrix, i, j, tile)


def finish_tile(values, target, finish, matrix, i, j, tile):
    """A loop, so that the code of `finish` is not repeated for each of a thread's many elements."""
    items = run_length(target)

    def finish_run(row, start):
        run, place = tuple(values[row, start + k] for k in range(items)), (*matrix, i + row)
        if i + row < target.shape[-2]:
            store_run(target, place, j + start, lambda column, k: finish((*place, column), run[k]))

    for turn in range(tile[0] * tile[1] // (tile[3] * items)):
        finish_run(*divmod((turn * tile[3] + cp.threadIdx.x) * items, tile[1]))


def launch_tiles(a, b, dtype, target, finish, tile, span):
    stacks = target.shape[span is not None : -2]
    left, right = (np.broadcast_to(each, stacks + each.shape[-2:]) if stacks else each for each in (a, b))
    multiply_tiles[count_blocks(target.shape, tile), tile[3]](left, right, dtype, target, finish, tile, span)


def is_quick_to_load(a):
    """Tiles are copied fastest from lines that are contiguous and aligned. Only tensor cores can take columns."""
    along = a.ndim - 2 if is_narrow(a.dtype) and a.strides[-1] != a.itemsize else a.ndim - 1
    offsets = cp._address(a)
    for axis in range(a.ndim):
        offsets |= a.strides[axis] * (axis != along and a.shape[axis] > 1)
    return a.strides[along] == a.itemsize and offsets % LINE_BYTES == 0


def fit_to_load(a, uses, is_overwritten):
    """`a`, or a copy with aligned rows. The product `uses` each element so many times."""
    least = LEAST_USES_TO_COPY_NARROW if is_narrow(a.dtype) else LEAST_USES_TO_COPY
    if not is_overwritten and (uses < least or is_quick_to_load(a)):
        return jit.rescaled(a, a)
    run = LINE_BYTES // a.itemsize
    copy = jit.allocate((*a.shape[:-1], divide_up(a.shape[-1], run) * run), a.dtype, False)[
        ..., : a.shape[-1]
    ]
    store_by_position(copy, *jit.fuse(a, a.shape))
    return jit.rescaled(jit.strided(copy, a.shape, copy.strides), a)


def by_tiles(left, right, dtype, target, finish, *, is_new):
    """Stores `finish(position, element)`, or with None the product itself."""
    # Multiply-adds read the left operand down its columns.
    turned = (lambda each: each.mT) if dtype == cp.float32 else (lambda each: each)
    a = turned(fit_to_load(turned(left), right.shape[-1], not is_new and overlap(left, target)))
    b = fit_to_load(right, left.shape[-2], not is_new and overlap(right, target))
    large = (128, 256, 64, 256) if is_narrow(dtype) else (128, 128, 32, 256)
    fills_tiles = dtype.itemsize <= 4 and 2 * target.shape[-2] > large[0] and 2 * target.shape[-1] > large[1]
    blocks, least = count_blocks(target.shape, large), LEAST_BUSY_NARROW if is_narrow(dtype) else LEAST_BUSY
    if fills_tiles and blocks >= least * divide_up(blocks, jit.processors()) * jit.processors():
        jit.unchecked(launch_tiles, a, b, dtype, target, finish, large, None)
    else:
        jit.unchecked(launch_tiles, a, b, dtype, target, finish, small_tile(dtype), None)


def without_taking_in(a, b, dtype):
    """The product, by the ways that need no kernel for large tiles."""
    if not has_tiles(a, b, dtype):
        return without_tiles(a, b, dtype)
    tile, shares = small_tile(dtype), shares_for(a, b, dtype)
    span = divide_up(a.shape[-1], shares * tile[2]) * tile[2]
    parts = jit.allocate((divide_up(a.shape[-1], span), *product_shape(a, b)), working_dtype(dtype), False)
    jit.unchecked(launch_tiles, a, b, dtype, parts, None, tile, span)
    return jit.stored(tabulate(parts.shape[1:], add_parts, parts, dtype))


def add_parts(position, parts, dtype):
    total = parts[(0, *position)]
    for k in range(1, len(parts)):
        total = parts.dtype(total + parts[(k, *position)])
    return dtype(total)


def product_of(a, b, dtype):
    if not suits_tiles(a, b, dtype):
        return without_taking_in(a, b, dtype)
    product = jit.allocate(product_shape(a, b), dtype, False)
    by_tiles(a, b, dtype, product, None, is_new=True)
    return product
