"""A loop that only combines arrays element by element is one kernel, and any other gives Python's result too."""

import numpy as np
import pytest

import cudapy as cp

LENGTH = 2500


@pytest.fixture
def whole(rng):
    return lambda *shape: rng.integers(-3, 4, shape)


def slope(x, c):
    return (x * x + c) % 7


def coupled(x, y, c, n):
    for _ in range(n):
        x, y = y + slope(x, c), x - y
    return x, y


def counting(x, y, c, n):
    t = 0
    for i in range(1, 2 * n, 2):
        t += i
        x = np.where(x > c, i, x + t)
        y = y ^ x
    return x, y


def in_place(x, y, c, n):
    for _ in range(n):
        pull = c - x
        x += y
        y += pull % 5


def leapfrog(x, y, c, n):
    for _ in range(n):
        x, y = y, 2 * y - x + c
    x[...] = 0
    return y


FUSED = [coupled, counting, in_place, leapfrog]


def with_length(x, y, c, n):
    length = 0
    for _ in range(n):
        x = x + length
        length = len(y)
    return x


def with_neighbours(x, y, c, n):
    for _ in range(n):
        x = x - x[::-1] + np.roll(y, 1)
    return x


def with_a_sum(x, y, c, n):
    for _ in range(n):
        x = (x + x.sum()) % 11
    return x


def updated_and_replaced(x, y, c, n):
    for _ in range(n):
        x += 1
        x = x * 2
    return x


def swapped(x, y, c, n):
    for _ in range(n):
        x, y = y, x
    x[...] = 9


def through_another_name(x, y, c, n):
    for _ in range(n):
        other = y
        other += 1
        x = x + y
    return x


def with_a_later_use(x, y, c, n):
    step, i = y, -1
    for i in range(n):  # noqa: B007
        step = x % 3
        x = x + step + 1
    return x, step, i


PLAIN = [
    with_length,
    with_neighbours,
    with_a_sum,
    updated_and_replaced,
    swapped,
    through_another_name,
    with_a_later_use,
]


@pytest.mark.parametrize("program", FUSED + PLAIN)
def test_any_count_of_iterations(check, jit, whole, program):
    compiled = jit(program)
    for n in (0, 1, 2, 5):
        check(compiled, whole(LENGTH), whole(LENGTH), whole(LENGTH), n)


@pytest.mark.parametrize("program", [coupled, in_place])
def test_broadcasts_and_orders(check, jit, whole, program):
    compiled = jit(program)
    check(compiled, whole(70, 50), whole(70, 50), whole(50), 3)
    check(compiled, whole(50, 70).T, whole(70, 100)[:, ::2], whole(1), 3)
    check(compiled, whole(70, 0), whole(70, 0), whole(0), 3)


def test_an_array_that_grows_by_broadcasting(check, jit, whole):
    check(coupled, whole(1), whole(LENGTH), whole(LENGTH), 3, jit=jit)


def test_arrays_that_overlap(jit, whole):
    expected = whole(LENGTH + 1)
    actual = cp.asarray(expected)
    for function, a in ((in_place, expected), (jit(in_place), actual)):
        function(a[1:], a[:-1], a[1:], 3)
    np.testing.assert_array_equal(actual.numpy(), expected)


def test_each_operation_rounds_as_numpys_does(check, jit, rng):
    def decay(x, v):
        for i in range(20):
            v = v - 0.01 * x * v + i * 0.001
            x = x + 0.1 * v
        return x

    check(decay, *rng.random((2, LENGTH), np.float32), jit=jit)


def test_numbers_follow_the_rules_of_host_code(check, jit, rng):
    def drift(x, rate, first):
        for i in range(first, 20):
            x = x + (i * rate + 0.1) + 1 / i
        return x

    check(drift, rng.random(LENGTH), 0.7, 1, jit=jit)
    with pytest.raises(ZeroDivisionError):
        jit(drift)(rng.random(LENGTH), 0.7, 0)


def test_arrays_divide_by_zero_under_numbas_rules(check):
    def shrink(x, y):
        for _ in range(3):
            x = x / y + y // 2
            y /= x
        return x

    check(shrink, np.ones(LENGTH), np.arange(LENGTH) % 3.0, jit=cp.njit)


@pytest.mark.parametrize("program", FUSED)
def test_the_loop_lies_in_a_kernel(jit, program):
    arrays = (cp.int64[:],) * 3
    _host, *kernels = jit(program).ir(*arrays, cp.int64).split("\nkernel ")
    assert any(" for " in kernel for kernel in kernels)
