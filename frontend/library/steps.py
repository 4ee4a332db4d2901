"""Products and reductions of rows that an expression has deferred. `frontend/jit/fusion.h` lists them as steps.

On a GPU, the kernel that stores the expression takes them in: a block multiplies its tile and goes on from there, or
passes over its rows once for each reduction, while they lie in its cache. Anywhere else each is stored first.
"""

from typing import NamedTuple

import numpy as np

from cudapy import _jit as jit
from cudapy import cuda
from cudapy._library.axes import divide_up, picked, position_in
from cudapy._library.matrix_products import by_tiles, product_of, suits_tiles, without_taking_in
from cudapy._library.reducing import (
    BLOCK,
    arrays_among,
    fold_in_block,
    items_among,
    one_block_a_row,
    reading_of,
    reduce_fused,
    row_width,
)
from cudapy._library.stores import any_clashes, filled, overlap, run_length, store_run


class Step(NamedTuple):
    recipe: object  # ("product", a, b), ("fold", rule), or None for a formula.
    dtype: object
    shape: object  # Of the positions of `compute`.
    compute: object  # It takes the operands, followed by the results that it needs.
    operands: object
    needs: object


def is_of(sort, step):
    return step.recipe is not None and step.recipe[0] == sort


def with_results(step, results):
    return (*step.operands, *(np.broadcast_to(each, step.shape) for each in picked(results, step.needs)))


def results_of(rows, multiply=product_of):
    """Stores each step."""
    if len(rows) == 0:
        return ()
    results, step = results_of(rows[:-1], multiply), Step(*rows[-1])
    if is_of("product", step):
        return (*results, multiply(*step.recipe[1:], step.dtype))
    operands = with_results(step, results)
    if is_of("fold", step):
        return (
            *results,
            reduce_fused(step.shape, step.compute, operands, -1, True, step.recipe[1], step.dtype),
        )
    return (*results, filled(jit.allocate(step.shape, step.dtype, False), step.compute, operands))


def stored_operands(rows, multiply=product_of):
    """All the operands of the whole expression, whose row is the last."""
    return with_results(Step(*rows[-1]), results_of(rows[:-1], multiply))


def left_operands(rows):
    """The same, where `taken_in` has declined."""
    return stored_operands(rows, without_taking_in)


def taken_in(target, rows, *, is_new):
    """Stores the expression with one kernel if it can, and gives whether it has."""
    steps = tuple(Step(*row) for row in rows)
    if len(steps) == 1 or any(len(each.shape) != target.ndim for each in steps):
        return False
    if any(is_of("product", each) for each in steps):
        return len(steps) == 2 and take_in_product(target, is_new, *steps)
    return take_in_folds(target, steps)


def take_in_product(target, is_new, product, whole):
    _, a, b = product.recipe
    if not suits_tiles(a, b, product.dtype) or product.shape != target.shape:
        return False
    if not is_new and any_clashes(target, whole.operands):
        return False

    def finish(position, element):
        return whole.compute(position, (*whole.operands, element))

    by_tiles(a, b, product.dtype, target, finish, is_new=is_new)
    return True


def suits_rows(target, step):
    if step.shape[:-1] != target.shape[:-1] or any_clashes(target, step.operands):
        return False
    if step.shape != target.shape and any(overlap(target, each) for each in arrays_among(step.operands)):
        return False
    if is_of("fold", step):
        return one_block_a_row(step.shape, step.operands) and not jit.stays_here(
            jit.size_of(step.shape), step.operands
        )
    return step.dtype is None or step.shape[-1] == 1


def row_results(steps, row, is_real):
    """Every thread gets the numbers of its row. One that has no row still meets the barriers."""
    if len(steps) == 0:
        return ()
    results, step = row_results(steps[:-1], row, is_real), steps[-1]
    operands = (*step.operands, *picked(results, step.needs))
    if step.recipe is None:
        return (*results, step.compute((*row, 0), operands))
    rule, length, reading = step.recipe[1], step.shape[-1], reading_of(step.operands)
    turns = range(divide_up(length, cuda.blockDim.x * reading[0]) if is_real else 0)
    total = fold_in_block(rule, lambda i: step.compute((*row, i), operands), length, reading, turns, True)
    return (*results, step.dtype(rule[2](total)))


def store_rows(target, steps):
    outer, whole, items = target.shape[:-1], steps[-1], run_length(target)
    number, count = cuda.blockIdx.x * cuda.blockDim.y + cuda.threadIdx.y, jit.size_of(outer)
    row = position_in(min(number, count - 1), outer)
    operands = (*whole.operands, *picked(row_results(steps[:-1], row, number < count), whole.needs))
    for turn in range(divide_up(target.shape[-1], cuda.blockDim.x * items) if number < count else 0):
        start = (turn * cuda.blockDim.x + cuda.threadIdx.x) * items
        store_run(target, row, start, lambda i, _: whole.compute((*row, i), operands))


def take_in_folds(target, steps):
    if not jit.like_gpu() or not all(suits_rows(target, each) for each in steps):
        return False
    count = jit.size_of(target.shape[:-1])
    width = row_width(count, steps[0].shape[-1], items_among(steps[0].operands))
    height = BLOCK // width
    jit.unchecked(lambda: store_rows[divide_up(count, height), (width, height)](target, steps))
    return True
