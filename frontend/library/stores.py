"""Stores an array expression, with one kernel or in the current thread."""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.reducing import arrays_among, even_step
from cudapy._library.steps import left_operands, results_of, taken_in

RUN_BYTES = 16
LONGEST_RUN = 8


@jit.offers("cudapy._jit.size_of")
def size_of(shape):
    size = 1
    for extent in shape:
        size *= extent
    return size


@jit.offers("cudapy._jit.unravel")
def unravel(offset, shape):
    if len(shape) == 1:
        return (offset,)
    return (*unravel(np.floor_divide(offset, shape[-1]), shape[:-1]), np.mod(offset, shape[-1]))


@jit.offers("cudapy._jit.threads_for")
def threads_for(shape):
    if len(shape) <= 2:
        return shape[::-1]
    return shape[-1], shape[-2], size_of(shape[:-2])


@jit.offers("cudapy._jit.own_position")
def own_position(shape):
    if len(shape) <= 2:
        return (cp.idy, cp.idx)[2 - len(shape) :]
    return (*unravel(cp.idz, shape[:-2]), cp.idy, cp.idx)


@jit.offers("cudapy._jit.is_dense")
def is_dense(*operands):
    """Whether all the arrays among them lie in C order, with no gaps."""
    dense = True
    for operand in operands:
        if isinstance(operand, np.ndarray):
            step = operand.itemsize
            for extent, stride in reversed(zip(operand.shape, operand.strides, strict=True)):
                dense &= (extent == 1) | (stride == step)
                step *= extent
    return dense


def overlap(a, b):
    (low, high), (other_low, other_high) = jit.byte_range(a), jit.byte_range(b)
    return (low < other_high) & (other_low < high)


def clashes(target, operand):
    """Whether a store to the target may change what the operand has at another position."""
    if not isinstance(operand, np.ndarray):
        return False
    apart = (not overlap(target, operand)) | (target.size <= 1)
    distance = cp._address(operand) - cp._address(target)
    alike = operand.itemsize == target.itemsize
    for extent, stride, other in zip(target.shape, target.strides, operand.strides, strict=True):
        alike &= (extent == 1) | (stride == other)
    if target.ndim == 1:
        gap = np.mod(distance, abs(target.strides[0]))
        apart |= alike & (gap >= target.itemsize) & (gap + target.itemsize <= abs(target.strides[0]))
    return not (apart | (alike & (distance == 0)))


def any_clashes(target, operands):
    found = False
    for operand in operands:
        found |= clashes(target, operand)
    return found


def store_own_element(target, compute, *operands):
    position = own_position(target.shape)
    jit.put(target, position, compute(position, operands))


def store_by_position(target, compute, operands):
    jit.launch_assignment(threads_for(target.shape), store_own_element, target, compute, *operands)


def with_long_rows(*operands):
    """The last axis takes the elements of the axes before it, as far as all the arrays can walk them as one."""
    shape = operands[0].shape
    for axis in cp.unroll(range(len(shape) - 2, 0, -1)):
        if operands[0].shape[-1] > 1 and all(even_step(each, axis)[1] for each in arrays_among(operands)):
            shape = (*shape[:axis], *(1 for _ in shape[axis + 1 :]), size_of(shape[axis:]))
    return tuple(
        jit.strided(each, shape, each.strides) if isinstance(each, np.ndarray) else each for each in operands
    )


def store_in_kernel(target, compute, operands):
    if target.ndim > 1 and is_dense(target, *operands):
        size = target.size
        store_in_kernel(jit.flat(target, size), compute, tuple(jit.flat(each, size) for each in operands))
    elif target.ndim > 2:
        longer = with_long_rows(target, *operands)
        store_by_position(longer[0], compute, longer[1:])
    else:
        store_by_position(target, compute, operands)


def store_here(target, compute, operands, *position):
    if len(position) == target.ndim:
        jit.put(target, position, compute(position, operands))
    else:
        for i in range(target.shape[len(position)]):
            store_here(target, compute, operands, *position, i)


def run_length(target):
    """The neighbours that a thread of a block stores at once."""
    return 1 << (max(1, min(RUN_BYTES // target.itemsize, LONGEST_RUN)).bit_length() - 1)


def store_run(target, row, start, value_at):
    """Stores `value_at(column, k)` for the `k`th column of one run, as far as the target has them."""
    items, length = run_length(target), target.shape[-1]
    if start <= length - items:
        for k, value in enumerate(tuple(value_at(start + k, k) for k in range(items))):
            jit.put(target, (*row, start + k), value)
    else:
        for i in range(start, length):
            jit.put(target, (*row, i), value_at(i, i - start))


def split(value, shape):
    """The value's function of a position, its operands that have memory, and its steps."""
    steps = jit.steps(value, shape)
    return steps[-1][3], steps[-1][4], steps


@jit.offers("cudapy._jit.stored")
def stored(value):
    compute, operands, steps = split(value, value.shape)
    if jit.is_step(value):
        return results_of(steps[:-1])[-1]
    target = jit.allocate(value.shape, value.dtype, False)
    if len(steps) == 1 or not taken_in(target, steps, is_new=True):
        filled(target, compute, operands if len(steps) == 1 else left_operands(steps))
    return target


def runs_backwards(*operands):
    """Whether the arrays among them lie in Fortran's order, as far as they have one."""
    backwards = forwards = False
    for operand in operands:
        if isinstance(operand, np.ndarray):
            first, last = abs(operand.strides[0]), abs(operand.strides[-1])
            counts = (
                (operand.shape[0] > 1)
                & (operand.shape[-1] > 1)
                & (min(first, last) > 0)
                & (cp._address(operand) != 0)
            )
            backwards |= counts & (first < last)
            forwards |= counts & (first >= last)
    return backwards and not forwards


def turned(array, shape, backwards):
    """`array.T if backwards else array`, whose shape is known to be `shape`."""
    return jit.strided(array, shape, array.strides[::-1] if backwards else array.strides)


def new_alike(value, backwards):
    shape = value.shape[::-1] if backwards else value.shape
    return turned(jit.allocate(shape, value.dtype, False), value.shape, backwards)


def stored_alike(value):
    """In the order of its operands, as NumPy lays out the result of a ufunc."""
    compute, operands, steps = split(value, value.shape)
    backwards = runs_backwards(*operands)
    target = new_alike(value, backwards)
    if len(steps) == 1 or backwards or not taken_in(target, steps, is_new=True):
        fill_in_order(target, compute, operands if len(steps) == 1 else left_operands(steps))
    return target


def unfilled(value, may_turn):
    """The memory that `stored` or `stored_alike` would give it."""
    return new_alike(value, may_turn and runs_backwards(*jit.fuse(value, value.shape)[1]))


def fill_in_order(target, compute, operands):
    """Walks the target in the order of its memory, which is C's or Fortran's."""
    backwards = target.ndim > 1 and runs_backwards(target)
    shape = target.shape[::-1] if backwards else target.shape
    parts = tuple(
        turned(each, shape, backwards) if isinstance(each, np.ndarray) else each for each in operands
    )
    filled(turned(target, shape, backwards), compute, parts)


def fill_together(target, value, fused):
    """Also makes the stores that were postponed until this one."""
    stores, compute, operands = fused
    if all(each[0].shape == target.shape for each in stores):
        fill_in_order(target, compute, operands)
    else:
        for each in (*stores, (target, *jit.fuse(value, value.shape))):
            fill_in_order(*each)


def filled(target, compute, operands):
    if target.ndim == 0 or jit.stays_here(target.size, target, operands):
        store_here(target, compute, operands)
    else:
        store_in_kernel(target, compute, operands)
    return target


@jit.offers("cudapy._jit.assign")
def assign(target, value):
    if jit.is_opaque(value) and not jit.on_host():
        jit.require_stored(value)
    compute, operands, steps = split(value, target.shape)
    if len(steps) > 1:
        if not jit.is_opaque(value) and taken_in(target, steps, is_new=False):
            return
        operands = left_operands(steps)
    if target.ndim == 0:
        store_here(target, compute, operands)
    elif not jit.on_host():
        if any_clashes(target, operands):
            raise ValueError("the two sides of this assignment overlap; inside a kernel, write a loop")
        store_here(target, compute, operands)
    elif (
        not jit.is_opaque(value)
        and jit.stays_here(target.size, target, operands)
        and not any_clashes(target, operands)
    ):
        store_here(target, compute, operands)
    else:
        store_in_kernel(target, compute, operands)


def rank_of_kind(dtype):
    for rank, kind in enumerate(("b", "u", "i", "f", "c")):
        if dtype.kind == kind:
            return rank
    return 0


@jit.offers("cudapy._jit.store_result")
def store_result(out, value, follows_numba=False):
    """As a ufunc does, it converts only within a kind, or to a higher one."""
    if not isinstance(out, np.ndarray):
        cp._refuse("'out' must be an array")
    wraps = follows_numba and value.dtype == np.int64 and out.dtype.kind == "u"
    if not wraps and rank_of_kind(value.dtype) > rank_of_kind(out.dtype):
        cp._refuse(
            "cannot cast the result from " + value.dtype.name + " to " + out.dtype.name + " in place; "
            "assign it to a new name, or convert it with astype()"
        )
    if np.ndim(value) > out.ndim:
        raise ValueError("the result has more dimensions than the array that is to hold it")
    assign(jit.require_stored(out), value)
    return out


def operand_as(operand, dtype):
    given = np.asarray(operand).dtype if isinstance(operand, tuple) else operand.dtype
    is_pythons_int = isinstance(operand, int) and dtype.kind == "u"
    if rank_of_kind(given) > rank_of_kind(dtype) and not is_pythons_int:
        cp._refuse(
            "cannot cast an operand from " + given.name + " to " + dtype.name + "; convert it with astype()"
        )
    return np.asarray(operand, dtype) if np.ndim(operand) > 0 else dtype(operand)


@jit.offers("cudapy._jit.ufunc_with_keywords")
def ufunc_with_keywords(ufunc, *operands, out=None, where=True, dtype=None):
    """With no `out`, the elements that are left out are zeros."""
    result = ufunc(*(each if dtype is None else operand_as(each, np.dtype(dtype)) for each in operands))
    if dtype is not None and result.dtype != np.dtype(dtype):
        cp._refuse("this ufunc takes no such 'dtype'; convert its result with astype()")
    if np.asarray(where).dtype.kind != "b":
        cp._refuse("where= takes booleans")
    if out is None:
        return np.where(where, result, result.dtype(0))
    if rank_of_kind(result.dtype) > rank_of_kind(out.dtype):
        return store_result(out, result)
    return store_result(out, np.where(where, np.asarray(result, out.dtype), out))


def kept_on_device(result):
    """What Python gets of a library function: an array of no axes for each number, so that nothing waits."""
    if isinstance(result, tuple):
        return tuple(kept_on_device(each) for each in result)
    if not isinstance(result, (int, float, complex, np.generic)):
        return result
    cell = jit.cell_of(result)
    return jit.as_array(result) if cell is None else cell
