"""Slices and reshapes of an expression need no memory, and still act as views."""

import numpy as np
import pytest

import cudapy as cp


def fluxes(u):
    flux = u * u - u[0]
    return flux[2:, ::-1] - flux[:-2] + flux[1:-1, None][:, 0]


def pooled(u):
    return np.maximum(u, 0).reshape(-1, 2, u.shape[1]).max(axis=1), (u * 2).ravel()[3::4] + 1


def written_through_the_view(u):
    whole = u + 1
    whole[1:][:, ::2] = 0
    flat = (u * 2).reshape(-1)
    flat[0] = 7
    return whole, flat


def written_under_the_view(u):
    whole = u + 1
    part = whole[1:]
    whole[...] = 3
    return part * 2


def operand_written_later(u):
    part = (u + 1)[1:]
    u[...] = 0
    return part * 2


def smoothed_again_and_again(u):
    for _ in cp.unroll(range(6)):
        u = u[2:] + u[1:-1] - u[:-2]
    return u


def rolled_before_a_write(u):
    around = np.roll(u, 1, 0) + np.roll(u, -7, 1)
    u += around
    later = np.roll(u, 3, 0) - u
    u[...] = later * 2
    return around * later


def stored_in_its_operand(u):
    u[1:] = (u * 2)[:-1]


@pytest.mark.parametrize(
    "program",
    [
        fluxes,
        pooled,
        written_through_the_view,
        written_under_the_view,
        operand_written_later,
        smoothed_again_and_again,
        rolled_before_a_write,
        stored_in_its_operand,
    ],
)
def test_views_of_expressions(check, jit, rng, program):
    compiled = jit(program)
    for u in (rng.integers(-9, 9, (40, 6)), rng.integers(-9, 9, (14, 40)).T[:, ::2]):
        check(compiled, u)


def test_only_the_result_is_allocated(jit):
    listing = jit(lambda u: (u * u)[1:] - (u + 1)[:-1]).ir(cp.float32[:])
    assert listing.count("allocate") == 1


def test_an_element_that_the_view_leaves_out_can_still_fail(jit):
    with pytest.raises(IndexError):
        jit(lambda a, i: a[i][:2] + 1)(np.zeros(3), np.array([0, 1, 5]))


def test_a_store_to_a_part_reaches_the_whole():
    def program(x):
        z, y = x * (1 + 2j), x + 1
        z.imag[0] = 7
        np.real(z)[1] = 8
        np.real(y)[2] = y.conj()[0] = 9
        return z + y

    x = np.arange(4.0)
    assert cp.jit(program)(x).tolist() == program(x).tolist()
