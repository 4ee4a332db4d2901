"""QR and singular value decompositions of one real matrix in one thread, and what follows from them."""

from typing import NamedTuple

import numpy as np

import cudapy as cp
from cudapy import _small as small


class QRResult(NamedTuple):
    Q: object
    R: object


class SVDResult(NamedTuple):
    U: object
    S: object
    Vh: object


def real_copy(a):
    given = np.asarray(a)
    if given.ndim != 2 or given.dtype.kind == "c":
        cp._refuse("this function of np.linalg takes one real matrix in a thread")
    small.seek_constants(given.shape)
    return np.array(given, small.working_type(small.inexact_type(given.dtype)))


def length_of(v):
    """Its squares cannot overflow, or all vanish."""
    largest = abs(v).max(initial=0)
    return largest * np.linalg.norm(v / largest) if largest > 0 else largest


def triangulate(r, count):
    """Householder's reflections, with LAPACK's signs. Gives the first `count` columns of their product."""
    rows = np.arange(len(r))
    steps = min(r.shape)
    normals, weights = np.zeros((steps, len(r)), r.dtype), np.zeros(steps, r.dtype)
    for k in small.span(r, steps):
        below = np.where(rows > k, r[:, k], 0)
        if (rest := length_of(below)) != 0:
            top = -np.copysign(np.hypot(r[k, k], rest), r[k, k])
            weights[k] = (top - r[k, k]) / top
            normals[k] = below / (r[k, k] - top) + (rows == k)
            reflect(r, normals[k], weights[k])
    q = np.eye(len(r), count, dtype=r.dtype).copy()
    for k in small.span(r, steps - 1, -1, -1):
        reflect(q, normals[k], weights[k])
    return q


def reflect(m, normal, weight):
    for j in small.span(m.T, m.shape[1]):
        m[:, j] -= weight * (normal @ m[:, j]) * normal


@small.offers("numpy.linalg.qr")
def qr(a, mode="reduced"):
    if mode not in ("reduced", "complete", "r"):
        cp._refuse("the mode of np.linalg.qr() is 'reduced', 'complete' or 'r' in a thread")
    r = real_copy(a)
    count = len(r) if mode == "complete" else min(r.shape)
    q = triangulate(r, count)
    return np.triu(r[:count]) if mode == "r" else QRResult(q, np.triu(r[:count]))


def make_orthogonal(m, vectors, p, q):
    """One of Jacobi's rotations of two columns. Returns whether it was needed."""
    first, second, coupling = m[:, p] @ m[:, p], m[:, q] @ m[:, q], m[:, p] @ m[:, q]
    eps = np.finfo(m.dtype).eps
    if abs(coupling) <= len(m) * eps * np.sqrt(first) * np.sqrt(second) or first * second == 0:
        return False
    small.rotate((m, vectors), p, q, (second - first) / (2 * coupling))
    return True


@small.offers("numpy.linalg.svd")
def svd(a, full_matrices=True, compute_uv=True):
    m = real_copy(a)
    if m.shape[0] < m.shape[1]:
        turned = svd(m.T, full_matrices, compute_uv)
        return SVDResult(turned.Vh.T, turned.S, turned.U.T) if compute_uv else turned
    scale = abs(m).max(initial=0)
    m /= scale if scale > 0 else 1
    vectors = np.eye(m.shape[1], dtype=m.dtype)
    small.sweep(vectors, lambda p, q: make_orthogonal(m, vectors, p, q))
    sizes = np.linalg.norm(m, axis=0).copy()
    order = np.argsort(-sizes)
    if not compute_uv:
        return sizes[order] * scale
    # The columns are orthogonal, so R is diagonal. Q also has columns where the rank gives none.
    r = m[:, order].copy()
    u = triangulate(r, len(r) if full_matrices else r.shape[1])
    return SVDResult(u, sizes[order] * scale, (vectors[:, order] * np.copysign(1, np.diagonal(r))).T.copy())


@small.offers("numpy.linalg.svdvals")
def svdvals(x):
    return svd(x, compute_uv=False)


def is_kept(values, shape, ratio):
    return values > values.max() * (max(shape) * np.finfo(values.dtype).eps if ratio is None else ratio)


@small.offers("numpy.linalg.matrix_rank")
def matrix_rank(A, tol=None):
    values = svdvals(A)
    return np.count_nonzero(is_kept(values, np.shape(A), None) if tol is None else values > tol)


def inverse_parts(a, ratio):
    u, values, vh = svd(a, False)
    kept = is_kept(values, np.shape(a), ratio)
    return vh.T * np.where(kept, 1 / values, 0), u.T, np.count_nonzero(kept), values


@small.offers("numpy.linalg.pinv")
def pinv(a, rcond=1e-15):
    left, right, _, _ = inverse_parts(a, 1e-15 if rcond is None else rcond)
    return left @ right


@small.offers("numpy.linalg.lstsq")
def lstsq(a, b, rcond=None):
    matrix, wanted = np.asarray(a), np.asarray(b)
    if rcond is not None and rcond < 0:
        rcond = np.finfo(small.inexact_type(matrix.dtype)).eps / 2
    left, right, rank, values = inverse_parts(matrix, rcond)
    x = left @ (right @ wanted).copy()
    squares = np.atleast_1d(((matrix @ x - wanted) ** 2).sum(0))
    return x, squares[: len(squares) if rank == matrix.shape[1] < len(matrix) else 0], rank, values


@small.offers("numpy.vander")
def vander(x, N=None, increasing=False):
    points = np.asarray(x)
    powers = np.arange(len(points) if N is None else N)
    dtype = np.result_type(points, cp.int64)
    return np.asarray(points, dtype)[:, None] ** np.asarray(powers if increasing else powers[::-1], dtype)


@small.offers("numpy.polyfit")
def polyfit(x, y, deg):
    terms = vander(np.asarray(x) + 0.0, deg + 1).copy()
    scale = np.linalg.norm(terms, axis=0).copy()
    fitted = lstsq(terms / scale, np.asarray(y) + 0.0)[0]
    return (fitted.T / scale).T
