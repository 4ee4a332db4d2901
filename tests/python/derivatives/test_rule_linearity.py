"""A rule that is not linear in its tangents is refused, wherever it runs."""

import math

import numpy as np
import pytest

import cudapy as cp
from cudapy import cuda

X = np.array([0.5, 2.0])
MATRIX = np.array([[2.0, 1.0], [0.0, 4.0]])


def with_rule(tangent_of):
    function = cp.custom_jvp(lambda x: x * x)
    function.defjvp(lambda primals, tangents: (function(*primals), tangent_of(primals[0], tangents[0])))
    return function


def in_a_kernel(function):
    @cp.kernel
    def apply(x, out):
        out[cp.idx] = function(x[cp.idx])

    def program(x):
        out = np.empty_like(x)
        apply(len(x))(x, out)
        return out.sum()

    return program


def on_arrays(function):
    return lambda x: function(x).sum()


def on_numbers(function):
    return lambda x: function(x[0]) + function(x[1])


PLACES = {
    "kernel": in_a_kernel,
    "arrays": on_arrays,
    "numbers": on_numbers,
    "jit arrays": lambda function: cp.jit(on_arrays(function)),
    "jit numbers": lambda function: cp.jit(on_numbers(function)),
}
CURVED = {
    "clipped": lambda x, t: np.clip(2 * x * t, -1, 1),
    "squared": lambda x, t: x * t * t,
    "without the tangent": lambda x, t: 2 * x,
}


def assert_refused(program):
    for derive in (cp.grad(program), lambda x: cp.jvp(program, (x,), (x,))):
        with pytest.raises((cp.CompileError, TypeError, ValueError), match="not linear"):
            derive(X), cp.synchronize()


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("rule", CURVED)
def test_a_curved_rule(rule, place):
    assert_refused(PLACES[place](with_rule(CURVED[rule])))


@pytest.mark.parametrize("place", ["kernel", "numbers", "jit numbers"])
def test_a_branch_on_a_tangent(place):
    assert_refused(PLACES[place](with_rule(lambda x, t: 0.0 if t == 0 else 2 * x * t)))


@pytest.mark.parametrize("place", ["arrays", "jit arrays"])
def test_tangents_are_followed_through_memory(place):
    assert_refused(PLACES[place](with_rule(lambda x, t: np.tanh(np.cumsum(t).copy()))))
    assert_refused(PLACES[place](with_rule(lambda x, t: np.linalg.solve(np.diag(t) + MATRIX, x) * 0)))
    linear = with_rule(lambda x, t: np.linalg.solve(MATRIX * x[0], np.cumsum(t)) - t.mean())
    expected = np.linalg.solve(MATRIX * X[0], np.tri(2)).sum(0) - 1
    np.testing.assert_allclose(cp.grad(PLACES[place](linear))(X), expected)


@pytest.mark.parametrize("place", PLACES)
def test_a_rule_may_test_for_nan_and_what_follows_may_do_anything(place):
    function = with_rule(lambda x, t: np.where(np.isfinite(t / x), -t / x, 0.0) + (t + t) * np.abs(x))
    gradient = cp.grad(PLACES[place](lambda x: np.sin(function(x))))(X)
    np.testing.assert_allclose(gradient, np.cos(X * X) * (2 * X - 1 / X))


def through_dynamic_memory(curve):
    def shifted(x, start):
        room = cuda.shared.array(0, np.float64)[start:]
        room[cuda.threadIdx.x] = x
        cuda.syncthreads()
        other = room[1 - cuda.threadIdx.x]
        cuda.syncthreads()
        return other

    function = cp.custom_jvp(lambda x: math.sin(shifted(x, 0)))
    function.defjvp(lambda x, t: (function(*x), curve(shifted(t[0], 2)) * math.cos(shifted(x[0], 0))))

    @cp.kernel
    def apply(x, out):
        out[cp.idx] = math.exp(shifted(function(x[cp.idx]), 2))

    return apply[1, 2, 0, 32]


def through_a_tile(curve):
    function = cp.custom_jvp(lambda x: np.sin(x[::-1]))
    function.defjvp(lambda x, t: (function(*x), curve(t[0][::-1]) * np.cos(x[0][::-1])))

    @cp.kernel
    def apply(x, out):
        out[:] = np.exp(function(cp.block.tile(x, 2))[::-1])

    return apply[1, 32]


@pytest.mark.parametrize("make", [through_dynamic_memory, through_a_tile])
def test_tangents_are_followed_through_a_block(make):
    def program_of(launch):
        def program(x):
            out = np.empty_like(x)
            launch(x, out)
            return out.sum()

        return program

    assert_refused(program_of(make(lambda t: t * t)))
    np.testing.assert_allclose(cp.grad(program_of(make(lambda t: t)))(X), np.exp(np.sin(X)) * np.cos(X))
