"""Programs written for the 2015 CudaPy."""

import math

import pytest

import cudapy as cp


# saxpy : void (float a, float* x, float* y)
def saxpy(a, x, y):
    if idx < len(x):
        y[idx] = a * x[idx] + y[idx]


# wave : float (float)
def wave(x):
    return math.sinf(x) ** 2 + math.cosf(x) ** 2


# table : void (int* out, int columns)
def table(out, columns):
    total = 0
    for _ in xrange(idx):
        total += int(double(wave(float(idy))) + 0.5)
    out[idx * columns + idy] = total


def test_lists_are_updated_in_place():
    x, y = [1.0, 2.0, 3.0], [10, 20, 30]
    cp.compile(saxpy)(len(x) + 5)(2, x, y)
    assert (x, y) == ([1, 2, 3], [12, 24, 36])


def test_launches_chain_on_one_array():
    call = cp.compile(saxpy)
    x, y = cp.CudaArray([1.0, 2.0]), cp.CudaArray.allocate(2, cp.Float)
    for _ in range(3):
        call(x.length())(1.5, x, y)
    assert (y.toList(), y.elemType()) == ([4.5, 9], cp.Float)


def test_helpers_casts_and_two_axes():
    out = cp.CudaArray.allocate(6, cp.Int)
    cp.compile([table, wave])(cp.dim3(3, 2, 1))(out, 2)
    assert out.toList() == [0, 0, 1, 1, 2, 2]


def test_dividing_integers_warns():
    # halve : void (int* x)
    def halve(x):
        x[idx] = x[idx] / 2

    with pytest.warns(cp.CudaPyWarning, match="//"):
        cp.compile(halve)
