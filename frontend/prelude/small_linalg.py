"""Products, norms and linear systems in one thread."""

from typing import NamedTuple

import numpy as np

import cudapy as cp
from cudapy import _small as small

LARGEST_UNROLLED = 6


def shared_length(first, second):
    if first != second:
        raise ValueError(f"the shapes are not aligned: one has {first} elements where the other has {second}")
    return first if small.is_constant(first) else second


@small.offers("numpy.matmul")
def matmul(x1, x2):
    a, b = np.asarray(x1), np.asarray(x2)
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        cp._refuse("'@' needs two arrays; multiply by a number with '*'")
    length = shared_length(a.shape[-1], b.shape[0 if b.ndim == 1 else -2])
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()

    def element(at, left, right):
        if len(batch) > 0:
            left = small.at(np.broadcast_to(left, batch + left.shape[-2:]), at[: len(batch)])
            right = small.at(np.broadcast_to(right, batch + right.shape[-2:]), at[: len(batch)])
        row, column = at[len(batch) : len(batch) + len(rows)], at[len(batch) + len(rows) :]
        dtype = np.result_type(left, right)
        return small.total((length,), dtype, lambda k: (small.at(left, row + k), small.at(right, k + column)))

    return small.tabulate(batch + rows + columns, element, a, b)


@small.offers("numpy.dot _array.dot")
def dot(a, b):
    x, y = np.asarray(a), np.asarray(b)
    if np.ndim(x) == 0 or np.ndim(y) == 0:
        return x * y
    if y.ndim > 2 and x.ndim > 1:
        cp._refuse("np.dot() takes vectors and matrices in a thread; use '@' for stacks of matrices")
    return matmul(x, y)


@small.offers("numpy.inner")
def inner(a, b):
    return dot(a, np.transpose(b) if np.ndim(b) == 2 else b)


@small.offers("numpy.vdot")
def vdot(a, b):
    x = np.ravel(a)
    return matmul(np.conj(x) if x.dtype.kind == "c" else x, np.ravel(b))


@small.offers("numpy.vecdot numpy.linalg.vecdot")
def vecdot(x1, x2):
    a, b = np.asarray(x1), np.asarray(x2)
    shared_length(a.shape[-1], b.shape[-1])
    return ((np.conj(a) if a.dtype.kind == "c" else a) * b).sum(-1, np.result_type(a, b))


@small.offers("numpy.outer numpy.linalg.outer")
def outer(a, b):
    return np.ravel(a)[:, None] * np.ravel(b)


@small.offers("numpy.cross numpy.linalg.cross")
def cross(a, b):
    x, y = np.asarray(a), np.asarray(b)
    small.prefer_constants((x.shape[-1], y.shape[-1]))
    length = shared_length(x.shape[-1], y.shape[-1])
    is_plane = small.is_constant(length) and length == 2
    if not is_plane and length != 3:
        raise ValueError("a cross product needs two vectors of 3 elements, or two of 2")
    batch = np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
    dtype = np.result_type(x, y)

    def element(at, left, right):
        i, j = (0, 1) if is_plane else ((at[-1] + 1) % 3, (at[-1] + 2) % 3)
        u = small.at(np.broadcast_to(left, batch + left.shape[-1:]), at[: len(batch)])
        v = small.at(np.broadcast_to(right, batch + right.shape[-1:]), at[: len(batch)])
        return dtype(dtype(small.at(u, i)) * small.at(v, j) - dtype(small.at(u, j)) * small.at(v, i))

    return small.tabulate(batch if is_plane else (*batch, 3), element, x, y)


@small.offers("numpy.diagonal _array.diagonal")
def diagonal(a, offset=0):
    matrix = np.asarray(a)
    view = small.diagonal(matrix if offset == 0 else matrix[max(-offset, 0) :, max(offset, 0) :])
    return np.broadcast_to(view, view.shape)


@small.offers("numpy.diag")
def diag(v, k=0):
    a = np.asarray(v)
    if a.ndim != 1:
        return diagonal(a, k)

    def element(at, x):
        return small.at(x, min(at)) if at[1] - at[0] == k else x.dtype(0)

    return small.tabulate((len(a) + abs(k),) * 2, element, a)


@small.offers("numpy.fill_diagonal")
def fill_diagonal(a, val):
    small.diagonal(a)[:] = val


@small.offers("numpy.trace _array.trace numpy.linalg.trace")
def trace(a, offset=0):
    return diagonal(a, offset).sum()


def vector_norm(a, ord):
    real = cp.typeof(small.inexact_type(a.dtype)(0).real)
    if ord is None or isinstance(ord, str) or ord == 2:
        return real(np.sqrt(small.squared_distance(a, None, small.working_type(real))))
    sizes = abs(np.asarray(a, small.inexact_type(a.dtype)))
    if ord == np.inf:
        return sizes.max(initial=0)
    if ord == -np.inf:
        return sizes.min()
    if ord == 0:
        return real(np.count_nonzero(a))
    return sizes.sum() if ord == 1 else real((sizes**ord).sum() ** (1 / ord))


def norm_of(a, ord):
    if isinstance(ord, str) and (ord != "fro" or a.ndim != 2):
        cp._refuse("the only norm that has a name in a thread is 'fro', of a matrix")
    if a.ndim == 1 or ord is None or isinstance(ord, str):
        return vector_norm(a, ord)
    if a.ndim != 2 or abs(ord) not in (1, np.inf):
        cp._refuse("a matrix's norm in a thread takes the constant ord None, 'fro', 1, -1, inf or -inf")
    sums = abs(np.asarray(a, small.inexact_type(a.dtype))).sum(0 if abs(ord) == 1 else 1)
    return sums.max() if ord > 0 else sums.min()


@small.offers("numpy.linalg.norm")
def norm(x, ord=None, axis=None, keepdims=False):
    return small.along(x, axis, keepdims, lambda a: norm_of(a, ord))


def solved_type(*arrays):
    dtype = np.result_type(*(small.inexact_type(each.dtype) for each in arrays))
    return small.working_type(dtype)


@small.offers("cudapy._small.square_copy")
def square_copy(a, dtype):
    if a.ndim != 2:
        cp._refuse("np.linalg takes one matrix at a time in a thread; index the array, as in a[i]")
    small.seek_constants(a.shape)
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return np.array(a, dtype)


@small.offers("cudapy._small.span")
def span(a, *bounds):
    """A range that is unrolled for a small matrix, so that the matrix stays in registers."""
    return (
        cp.unroll(range(*bounds))
        if small.is_constant(len(a)) and len(a) <= LARGEST_UNROLLED
        else range(*bounds)
    )


def columns_of(a, b):
    return span(a, b.shape[1]) if small.is_small(b.shape) else range(b.shape[1])


def exchange_if(condition, a, first, second):
    x, y = a[first], a[second]
    a[first], a[second] = np.where(condition, y, x), np.where(condition, x, y)


def pivot_size(x):
    return abs(x.real) + abs(x.imag) if x.dtype.kind == "c" else abs(x)


def eliminate(a, b):
    """Makes `a` upper triangular with partial pivoting, and does the same to the rows of `b`.

    Returns whether the count of exchanges is odd. Each larger pivot is exchanged at once, so no index varies.
    """
    is_odd = False
    for k in span(a, len(a)):
        for i in span(a, k + 1, len(a)):
            is_larger = pivot_size(a[i, k]) > pivot_size(a[k, k])
            is_odd ^= is_larger
            for j in span(a, k, len(a)):
                exchange_if(is_larger, a, (k, j), (i, j))
            for j in columns_of(a, b):
                exchange_if(is_larger, b, (k, j), (i, j))
        for i in span(a, k + 1, len(a)):
            factor = -(a[i, k] / a[k, k])
            for j in span(a, k + 1, len(a)):
                a[i, j] = small.multiply_add(factor, a[k, j], a[i, j])
            for j in columns_of(a, b):
                b[i, j] = small.multiply_add(factor, b[k, j], b[i, j])
    return is_odd


def has_zero_pivot(a):
    found = False
    for k in span(a, len(a)):
        found |= a[k, k] == 0
    return found


def solve_in_place(a, b):
    eliminate(a, b)
    if has_zero_pivot(a):
        raise np.linalg.LinAlgError("Singular matrix")
    for i in span(a, len(a) - 1, -1, -1):
        for j in columns_of(a, b):
            rest = b[i, j]
            for k in span(a, i + 1, len(a)):
                rest = small.multiply_add(-a[i, k], b[k, j], rest)
            b[i, j] = rest / a[i, i]


@small.offers("numpy.linalg.solve")
def solve(a, b):
    given, wanted = np.asarray(a), np.asarray(b)
    dtype = solved_type(given, wanted)
    matrix = square_copy(given, dtype)
    result = np.array(wanted, dtype)
    shared_length(len(matrix), len(result))
    solve_in_place(matrix, result[:, None] if result.ndim == 1 else result)
    return result


@small.offers("numpy.linalg.inv")
def inv(a):
    given = np.asarray(a)
    matrix = square_copy(given, solved_type(given))
    result = np.eye(len(matrix), dtype=matrix.dtype)
    solve_in_place(matrix, result)
    return result


@small.offers("numpy.linalg.det")
def det(a):
    given = np.asarray(a)
    matrix = square_copy(given, solved_type(given))
    if len(matrix) == 2:
        return matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]
    is_odd = eliminate(matrix, np.zeros((0, 0), matrix.dtype))
    product = small.diagonal(matrix).prod()
    return np.where(has_zero_pivot(matrix), matrix.dtype(0), np.where(is_odd, -product, product))


class SlogdetResult(NamedTuple):
    sign: object
    logabsdet: object


@small.offers("numpy.linalg.slogdet")
def slogdet(a):
    given = np.asarray(a)
    matrix = square_copy(given, solved_type(given))
    is_odd = eliminate(matrix, np.zeros((0, 0), matrix.dtype))
    pivots = small.diagonal(matrix)
    sign, size = np.sign(pivots).prod(), np.log(abs(pivots)).sum()
    if has_zero_pivot(matrix):
        return SlogdetResult(sign.dtype(0), size.dtype(-np.inf))
    return SlogdetResult(-sign if is_odd else sign, size)


@small.offers("numpy.linalg.cholesky")
def cholesky(a):
    given = np.asarray(a)
    m = square_copy(given, solved_type(given))
    for j in span(m, len(m)):
        for i in span(m, j, len(m)):
            rest = m[i, j]
            for k in span(m, j):
                rest = small.multiply_add(-m[i, k], np.conj(m[j, k]), rest)
            if i == j and not rest.real > 0:
                raise np.linalg.LinAlgError("Matrix is not positive definite")
            m[j, i] = 0
            m[i, j] = np.sqrt(rest.real) if i == j else rest / m[j, j]
    return m
