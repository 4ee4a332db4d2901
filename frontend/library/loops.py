"""The kernel of a loop that only combines arrays element by element. See `frontend/jit/elementwise_loops.h`."""

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.stores import overlap, runs_backwards


def suits_one_kernel(changed, updated, arrays):
    """Whether each thread's elements are its own, and no array would change its shape or its order."""
    shape = changed[0].shape
    suits = all(each.shape == shape for each in changed)
    for each in arrays:
        suits &= each.ndim <= len(shape) and each.shape == shape[-each.ndim :] and not runs_backwards(each)
    for target in updated:
        suits &= sum(overlap(target, each) for each in arrays) == 1
    return suits and not jit.prefers_host(jit.size_of(shape), arrays)


def first_of(a):
    return tuple(0 for _ in a.shape)


def in_cell(a, position):
    cell = jit.allocate(tuple(1 for _ in a.shape), a.dtype, False)
    jit.put(cell, first_of(cell), a[position[-a.ndim :]])
    return cell


def only_element(value):
    compute, operands = jit.fuse(value, value.shape)
    return compute(first_of(value), operands)


def carry(cells, values):
    """All are read before any is replaced."""
    for cell, element in zip(cells[: len(values)], tuple(only_element(each) for each in values), strict=True):
        if element.dtype != cell.dtype:
            cp._refuse("an array changes its type in this loop")
        jit.put(cell, first_of(cell), element)


def run_by_elements(repeat, counters, carried, updated, read):
    """Gives whether it has run the loop, and the arrays that the carried variables then hold."""
    changed, arrays = carried + updated, carried + updated + read
    if len(counters) < 2 or not suits_one_kernel(changed, updated, arrays):
        return False, carried
    shape = changed[0].shape
    results = tuple(jit.allocate(each.shape, each.dtype, False) for each in carried)

    def run_own():
        position = jit.own_position(shape)
        cells = tuple(jit.unchecked(in_cell, each, position) for each in arrays)
        repeat(counters, cells)
        for target, cell in zip(results + updated, cells[: len(changed)], strict=True):
            jit.put(target, position, only_element(cell))

    jit.launch(jit.threads_for(shape), run_own)
    return True, results
