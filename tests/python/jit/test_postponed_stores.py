"""A store or a reduction fills the arrays that were defined just before it."""

import numpy as np
import pytest


@pytest.fixture
def whole(rng):
    return lambda *shape: rng.integers(-3, 4, shape)


def solver(x, r):
    p, size = r.copy(), (r * r).sum()
    for _ in range(3):
        q = 2 * p - np.roll(p, 1)
        step = size % 5 - (p * q).sum() % 3
        x = x + step * p
        r = r - step * q
        size = (r * r).sum()
        p = r + size % 2 * p
    return x, r, size


def test_a_solvers_steps(check, jit, whole):
    compiled = jit(solver)
    for length, first in ((5, 5), (9001, 9001), (3000, 1), (0, 0), (1, 3000)):
        check(compiled, whole(first), whole(length))


def neighbours(u, v):
    total = 0
    for _ in range(3):
        u = u + v
        v = u[::-1] - v
        total += (v - v[::-1] * u).max()
    return u, v, total


def sometimes(u, v):
    total = 0
    for k in range(5):
        u = u + v
        if k == 1:
            continue
        total += u.sum()
        v = v - u
        if k % 2:
            total += v.sum()
    return u, v, total


def unless(flag, v):
    if flag:
        return 0
    return v.sum()


def in_a_helper(u, v):
    total = 0
    for k in range(4):
        u = u + v
        total += unless(k == 2, u)
    return u, total


def meddled_with(u, v):
    total = 0
    for _ in range(3):
        u = u + v
        v[0] = u[1]
        total += u.sum()
        u = u - v
        v += 1
        total += u.min()
    return u, total


def many(a, b):
    c, d, e, f = a.copy(), a.copy(), a.copy(), a.copy()
    for _ in range(2):
        a, b, c, d, e, f = a + f, b + a, c + b, d + c, e + d, f + e
        a = a * 2
        least = (a - f).argmin()
    return a, b, c, d, e, f, least


@pytest.mark.parametrize("program", [neighbours, sometimes, in_a_helper, meddled_with, many])
def test_what_lies_between_a_store_and_a_reduction(check, jit, whole, program):
    check(program, whole(2500), whole(2500), jit=jit)


def test_matrices_in_any_order(check, jit, whole):
    def relax(u, v):
        for _ in range(2):
            old, u = u, u * 2 - v
            change = np.abs(u - old).max()
        return u, change

    compiled = jit(relax)
    for u, v in (
        (whole(70, 50), whole(70, 50)),
        (whole(50, 70).T, whole(50, 70).T),
        (whole(70, 50), whole(1, 50)),
    ):
        check(compiled, u, v)


def both_results(a, b):
    shared = a * 3 - b
    return shared + a, shared * b, b + 1


def test_neighbouring_stores_of_any_shapes_and_orders(check, jit, whole):
    compiled = jit(both_results)
    for a, b in (
        (whole(70, 50), whole(70, 50)),
        (whole(50, 70).T, whole(50, 70).T),
        (whole(50, 70).T, whole(70, 50)),
        (whole(70, 50), whole(1, 50)),
        (whole(70, 0), whole(70, 1)),
    ):
        check(compiled, a, b)
        assert [each.flags.f_contiguous for each in compiled(a, b)] == [
            each.flags.f_contiguous for each in both_results(a, b)
        ]
