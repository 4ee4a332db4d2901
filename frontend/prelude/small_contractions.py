"""Sums of products along any axes, powers and eigenvalues of matrices, in one thread."""

from typing import NamedTuple

import numpy as np

import cudapy as cp
from cudapy import _small as small

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
MOST_SWEEPS = 60


def contract(labels, kept, operands):
    """Each operand has a label for each axis. The product is summed over the labels that are not `kept`."""
    every = tuple(label for own in labels for label in own)
    extents = tuple(extent for operand in operands for extent in operand.shape)
    if any(extent != extents[every.index(label)] for label, extent in zip(every, extents, strict=True)):
        raise ValueError("the axes that go together have different lengths")
    summed = tuple(label for k, label in enumerate(every) if label not in kept and every.index(label) == k)
    dtype = np.result_type(*operands)

    def shape_of(names):
        return tuple(extents[every.index(label)] for label in names)

    def element(at, *arrays):
        def factors(k):
            picked = tuple(
                dtype(small.at(array, tuple((at + k)[(kept + summed).index(label)] for label in own)))
                for array, own in zip(arrays, labels, strict=True)
            )
            pair = picked
            for factor in picked[2:]:
                pair = (pair[0] * pair[1], factor)
            return pair[:2]

        return small.total(shape_of(summed), dtype, factors)

    return small.tabulate(shape_of(kept), element, *operands)


def split(characters, mark):
    if mark not in characters:
        return (characters,)
    return (characters[: characters.index(mark)], *split(characters[characters.index(mark) + 1 :], mark))


@small.offers("numpy.einsum")
def einsum(subscripts, *operands):
    sides = split(tuple(each for each in subscripts if each not in " -"), ">")
    labels, arrays = split(sides[0], ","), tuple(np.asarray(each) for each in operands)
    kept = sides[1] if len(sides) > 1 else tuple(each for each in LETTERS if sides[0].count(each) == 1)
    if tuple(len(own) for own in labels) != tuple(np.ndim(each) for each in arrays) or "." in subscripts:
        cp._refuse("np.einsum() needs a letter for each axis of each array in a thread, and no '...'")
    if len(sides) > 2 or any(sides[0].count(each) == 0 or kept.count(each) > 1 for each in kept):
        cp._refuse("the result of np.einsum() must name letters of its operands, each once")
    result = contract(labels, kept, arrays)
    # NumPy gives a view here, so a store would be lost.
    is_view = len(arrays) == 1 and len(kept) > 0 and all(each in kept for each in sides[0])
    return np.broadcast_to(result, result.shape) if is_view else result


@small.offers("numpy.tensordot numpy.linalg.tensordot")
def tensordot(a, b, axes=2):
    x, y = np.asarray(a), np.asarray(b)
    given = (tuple(range(-axes, 0)), tuple(range(axes))) if isinstance(axes, int) else axes
    left, right = (
        tuple(small.axis(k, array.ndim) for k in (side if isinstance(side, tuple) else (side,)))
        for side, array in zip(given, (x, y), strict=True)
    )
    if len(left) != len(right):
        cp._refuse("np.tensordot() needs as many axes of one array as of the other")
    first = tuple(range(x.ndim))
    second = tuple(left[right.index(k)] if k in right else x.ndim + k for k in range(y.ndim))
    return contract((first, second), tuple(k for k in first + second if k not in left), (x, y))


@small.offers("numpy.linalg.matrix_power")
def matrix_power(a, n):
    given = np.asarray(a)
    small.seek_constants(given.shape)
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if small.is_constant(n) and n < 0:
        return matrix_power(np.linalg.inv(given), -n)
    base, result, rest = given.copy(), np.eye(len(given), dtype=given.dtype), abs(n)
    if n < 0:
        if given.dtype.kind in "biu":
            raise ValueError(
                "a matrix of integers to a negative power is no such matrix; convert it with astype()"
            )
        base[...] = np.linalg.inv(given)
    while rest > 0:
        if rest & 1:
            result[...] = result @ base
        rest >>= 1
        if rest > 0:
            base[...] = base @ base
    return result


@small.offers("numpy.linalg.multi_dot")
def multi_dot(arrays):
    return arrays[0] if len(arrays) == 1 else np.dot(multi_dot(arrays[:-1]), arrays[-1])


class EighResult(NamedTuple):
    eigenvalues: object
    eigenvectors: object


@small.offers("cudapy._small.rotate")
def rotate(matrices, p, q, ratio):
    """Turns two columns of each matrix by the angle whose double has that cotangent."""
    tangent = np.copysign(1, ratio) / (abs(ratio) + np.hypot(ratio, 1))
    cosine = 1 / np.hypot(tangent, 1)
    sine = tangent * cosine
    for m in matrices:
        for k in small.span(m, len(m)):
            m[k, p], m[k, q] = cosine * m[k, p] - sine * m[k, q], sine * m[k, p] + cosine * m[k, q]


@small.offers("cudapy._small.sweep")
def sweep(square, turn):
    """Calls `turn(p, q)` for each pair of columns, until none needs it."""
    for _ in range(MOST_SWEEPS):
        has_turned = False
        for p in small.span(square, len(square)):
            for q in small.span(square, p + 1, len(square)):
                has_turned |= turn(p, q)
        if not has_turned:
            return
    raise np.linalg.LinAlgError("The decomposition did not converge")


def annul(m, vectors, p, q):
    """One of Jacobi's rotations, which makes `m[p, q]` zero. Returns whether it was needed."""
    coupling = m[p, q]
    if abs(coupling) <= np.finfo(m.dtype).eps * np.sqrt(abs(m[p, p])) * np.sqrt(abs(m[q, q])):
        return False
    rotate((m, m.T, vectors), p, q, (m[q, q] - m[p, p]) / (2 * coupling))
    m[p, q] = m[q, p] = 0
    return True


@small.offers("numpy.linalg.eigh")
def eigh(a, UPLO="L"):
    given = np.asarray(a)
    if given.dtype.kind == "c" or UPLO not in ("L", "U"):
        cp._refuse("np.linalg.eigh() takes a real matrix in a thread, and UPLO is 'L' or 'U'")
    m = small.square_copy(
        given if UPLO == "L" else given.T, small.working_type(small.inexact_type(given.dtype))
    )
    m[...] = np.tril(m) + np.tril(m, -1).T
    vectors = np.eye(len(m), dtype=m.dtype)
    sweep(m, lambda p, q: annul(m, vectors, p, q))
    order = np.argsort(np.diagonal(m))
    return EighResult(np.diagonal(m)[order], vectors[:, order])


@small.offers("numpy.linalg.eigvalsh")
def eigvalsh(a, UPLO="L"):
    return eigh(a, UPLO).eigenvalues
