"""Statements, loops and the order of evaluation."""

import numpy as np
import pytest
from support.oracle import check, pairs, types, values

import cudapy as cp

SQUARES = tuple(n * n for n in range(100))
COUNTS = range(7)


def test_assignments():
    def f(p, q):
        """A docstring."""
        a = b = p + 1
        if p < q:
            p, q = q, p
        (c, d), *rest, last = (p, q), 1, 2, 3
        e: int = 4
        e <<= 2
        [g, h] = rest
        return a, b, c, d, g, h, last, e

    check(f, [3, 9], [8, 2])


def test_branches():
    def f(x):
        if x < 0:
            y = -1
        elif x == 0:
            return 100
        elif x in (1, 3):
            y = 2.5
        else:
            y = x if x % 2 else -x
        return y

    check(f, range(-1, 7))


def test_boolean_operators_give_their_operands():
    def f(a, b):
        return (
            a and b,
            a or b,
            not a,
            a and b or 7,
            0 < a < 2,
            a < b <= 2 != a,
            a > 0 and b > 0,
            a not in (0, 5),
        )

    check(f, *pairs([0, 1, 5], [0, 2]))


def test_short_circuits_skip_their_right_sides():
    @cp.kernel
    def k(a, i, out):
        out[0] = i < len(a) and a[i] > 0
        out[1] = i >= len(a) or a[i] > 0
        out[2] = a[i] if i < len(a) else 5
        out[3] = 0 < i < 1 < a[i]

    out = np.zeros(4, int)
    k(1)(np.ones(1), 1, out)
    assert out.tolist() == [0, 1, 5, 0]


def test_an_augmented_target_is_evaluated_once():
    def bump(c):
        c[0] += 1
        return c[0]

    @cp.kernel
    def k(c, a):
        a[bump(c)] += bump(c)

    c, a = np.zeros(1, int), np.zeros(3, int)
    k(1)(c, a)
    assert (c[0], a.tolist()) == (2, [0, 2, 0])


def test_walrus():
    def f(n):
        total = 0
        while (n := n - 1) > 0 and (square := n * n) != 4:
            total += square
        return total, n

    check(f, COUNTS)


def test_ranges_with_any_step():
    def f(start, step):
        total = count = 0
        for i in range(start, 4, step):
            total += i
            i = 100
        for i in reversed(range(start, 4, step)):
            count = count * 3 + i
        return total, count, len(range(start, 4, step)), 2 in range(start, 4, step)

    check(f, *pairs([-5, 2, 4, 11], [-3, -1, 1, 2, 100]))


def test_xrange():
    assert values(lambda n: sum(xrange(n)), 5) == (10,)


def test_break_continue_and_else():
    def f(n):
        total = 0
        for i in range(n):
            if i == 1:
                continue
            for j in range(i):
                if j == 3:
                    break
            else:
                total += 100
                continue
            total += i
            if i == 4:
                break
        else:
            total = -total
        v = 0
        while v < n:
            v += 1
            if v == 3:
                break
        else:
            v = 7
        return total, v

    check(f, COUNTS)


def test_a_return_leaves_every_loop():
    def f(n):
        while True:
            for i in reversed(range(n)):
                if i * i < n:
                    return i
            n += 3

    check(f, COUNTS)


def test_the_loop_variable_outlives_its_loop():
    def f(n):
        for i in range(n):
            if i > 0:
                gap = i - previous  # noqa: F821
            else:
                gap = 0
            previous = i * i  # noqa: F841
        return i, gap

    check(f, [1, 3])


def test_loops_over_tuples():
    def f(n):
        total = 0
        for item in (1, 2.5, n, True):
            if item == 3:
                break
            if item == 1:
                continue
            total += item
        else:
            total += 1000
        for k, (a, b) in enumerate(zip((1, 2, 3), range(n), strict=False), 10):
            total += k * a * b
        for square in SQUARES:
            total += square % (n + 1)
        for item in reversed([n, 4]):
            total = total * 2 + item
        return total, SQUARES[n], SQUARES[-n], (n, 2, 4)[n % 3]

    check(f, COUNTS)


def test_loops_over_arrays():
    def walk(x, y, grid, out):
        for i, (a, b) in enumerate(zip(x, reversed(y), strict=False)):
            out[i] = a * b
        for row in grid:
            for cell in row:
                out[-1] = out[-1] * 2 + cell

    arguments = np.arange(5), np.arange(3) + 7, np.arange(6).reshape(2, 3)
    actual, expected = np.zeros((2, 4), int)
    cp.kernel(walk)(1)(*arguments, actual)
    walk(*arguments, expected)
    np.testing.assert_array_equal(actual, expected)


def test_comprehensions():
    def f(n):
        squares = tuple(i * n for i in range(4) if i != 2)
        nested = sum(i * j for i in range(n) if i % 2 for j in range(i))
        truths = any(i > 3 for i in range(n)), sum([i < 3 for i in range(n)]), all(i < 3 for i in range(n))
        extremes = max((i % 4 for i in range(n)), default=-1), min(squares, key=lambda x: abs(x - 5))
        counted = enumerate(squares)
        nested += sum(i * square for i, square in counted)
        return squares, nested, truths, extremes, sum(map(abs, (n, -2))), sum(squares, 0.5)

    check(f, COUNTS)


def test_unroll_makes_the_counter_a_constant():
    def f(n):
        total = 0
        for i in cp.unroll(range(3)):
            total += (1, 0.5, (n, n))[i][1] if i == 2 else i
            if total > n:
                break
        return total

    assert [values(f, n) for n in (0, 5)] == [(1,), (6,)]


def test_a_name_may_change_its_type():
    def f(n):
        x = n
        x = (x, 1.5)
        x = x[0] * x[1]
        if n > 2:
            _unused = (1, 2)
        else:
            _unused = 1.0
        return x

    check(f, COUNTS)


def test_types_join_throughout_a_loop():
    def f(x):
        a = b = c = 0
        wide: cp.float64 = 0
        for _ in range(3):
            a, b, c = b, c, c + x
            wide += x
        return a, b, c, wide, 1 if x else 2.5, cp.uint8(1) if x else cp.uint8(2)

    assert types(f, np.float32(1)) == "float32 float32 float32 float64 float64 uint8"


def test_compile_time_branches_leave_the_other_arm_untyped():
    def norm(a, scale=None):
        if isinstance(a, tuple):
            total = a[0] + a[1]
        elif a.ndim == 2:
            total = a[0, 1]
        else:
            total = a[1]
        return total if scale is None else total * scale

    @cp.kernel
    def k(x, out):
        out[0], out[1], out[2] = norm(x), norm(x[1], 10), norm((1, 2))

    out = np.zeros(3)
    k(1)(np.array([[1, 2], [3, 4]]), out)
    assert out.tolist() == [2, 40, 3]


@pytest.mark.parametrize("x", [np.float32(1), np.float64(1), np.complex64(1)])
def test_isinstance(x):
    def f(x):
        families = (
            isinstance(x, np.floating),
            isinstance(x, np.number),
            isinstance(x, (np.integer, np.float32)),
        )
        return isinstance(x, float), isinstance(x, int), isinstance(1, int), isinstance(1.0, float), families

    check(f, [x])


def test_explain_points_at_narrow_accumulators():
    @cp.kernel
    def k(x):
        acc = 0
        for item in x:
            acc += item
        x[0] = acc

    assert "'acc: float64 = 0'" in k(1).explain(np.ones(4, np.float32))
