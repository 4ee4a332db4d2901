"""Atomic operations that are combined, against the plain variant."""

import math

import numpy as np
import pytest
from support.idioms import N, compare, named

import cudapy as cp
from cudapy import cuda

# Floats are whole numbers, so that their sums do not depend on order.


def statistics(keys, x, ints, reals):
    """into one for each block"""
    i = cuda.grid(1)
    if i >= len(x):
        return
    cuda.atomic.add(reals, 0, x[i])
    cuda.atomic.max(reals, 1, x[i] if keys[i] else math.nan)
    cuda.atomic.min(reals, -1, x[i])
    if x[i] > 0:
        cuda.atomic.add(ints, 0, 1)
        cuda.atomic.xor(ints, 1, keys[i])
        cuda.atomic.and_(ints, 2, keys[i] | 8)
        cuda.atomic.min(ints, 3, keys[i] - 9)
        cuda.atomic.max(ints, 4, keys[i] + i)
    if x[i] > 1000:
        cuda.atomic.or_(ints, 5, 1)


def total_by_blocks(keys, x, ints, reals):
    """into one for each block"""
    for i in range(cuda.threadIdx.x, len(x), cuda.blockDim.x):
        cuda.atomic.add(reals, 2, x[i] * cuda.blockIdx.x)


def histogram(keys, x, ints, reals):
    """in shared memory"""
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        cuda.atomic.add(ints, keys[i] % len(ints), 1)
        cuda.atomic.max(reals, keys[i] % len(reals) - 3, x[i])


def wide_sums(keys, x, ints, reals):
    """in shared memory"""
    i = cuda.grid(1)
    if i < len(x):
        cuda.atomic.add(ints, keys[i] % len(ints), int(x[i]) * 1_234_567_891)
        cuda.atomic.add(reals, keys[i] % len(reals), x[i])


def mixed_operations(keys, x, ints, reals):
    """the order of the operations may matter"""
    if cuda.grid(1) == 0:
        cuda.atomic.add(ints, 0, 5)
        cuda.atomic.min(ints, keys[0] * 0, 2)
        cuda.atomic.add(ints, 0, 5)


def read_back(keys, x, ints, reals):
    """uses the array in other ways"""
    i = cuda.grid(1)
    if i < len(ints):
        cuda.atomic.add(ints, i, 5)
        reals[i] = ints[i]


def ticket(keys, x, ints, reals):
    """uses what an atomic operation on the array returns"""
    if cuda.atomic.add(ints, 0, 1) < 50:
        cuda.atomic.add(reals, 0, 1)


def tallies(count, bins):
    return lambda rng: (
        np.sort(rng.integers(0, 40, count).astype(np.int32)),
        rng.integers(-50, 50, count).astype(np.float32),
        rng.integers(0, 99, bins),
        np.full(bins, 2, np.float32),
    )


@named(statistics, total_by_blocks, histogram, wide_sums, mixed_operations, read_back, ticket)
@pytest.mark.parametrize("geometry", [(24, 256), (140, 20)])
def test_atomics(function, geometry):
    compare(function, geometry, tallies(2700, 8), tallies(2700, 37), tallies(5, 8))


def test_a_block_stands_in_for_many():
    def count(image, counts, total):
        """in shared memory"""
        x, y = cuda.grid(2)
        if y < image.shape[0] and x < image.shape[1]:
            cuda.atomic.add(counts, image[y, x] & 7, 1)
            cuda.atomic.add(total, 0, x * y)

    def make(rng):
        return rng.integers(0, 256, (70, 2001), np.uint8), np.zeros(8, np.int32), np.zeros(1, np.int64)

    compare(count, ((126, 5), (16, 16)), make)


def deposit(keys, x, grid):
    """within a warp"""
    i = cuda.grid(1)
    if i < len(x) and x[i] != 7:
        row, column = keys[i] // 5 - 1, keys[i] % 5
        cuda.atomic.add(grid, (row, column), x[i])
        cuda.atomic.add(grid, (row + 1, column - 1), 2 * x[i])
        if x[i] > 40:
            return
        cuda.atomic.add(grid, (row, column + 1), 1)


def agree_only_on_the_first(keys, x, grid):
    """within a warp"""
    i = cuda.grid(1)
    if i < len(x):
        cuda.atomic.min(grid, (keys[i] // 4, 0), x[i])
        cuda.atomic.min(grid, (keys[i], 1), x[i])


@named(deposit, agree_only_on_the_first)
def test_scattered_atomics(function):
    def make(order):
        return lambda rng: (
            order(rng.integers(0, 60, N)),
            tallies(N, 1)(rng)[1],
            np.zeros((3000, 7), np.float32),
        )

    compare(function, (11, 128), make(np.sort), make(np.asarray), make(np.zeros_like))


def test_a_failure_beside_combined_atomics_names_its_thread():
    @cp.kernel(tuning="gpu")
    def count(keys, counts, total):
        cuda.atomic.add(total, 0, 1)
        cuda.atomic.add(counts, keys[cp.idx], 1)

    keys = np.zeros(200_000, np.int32)
    keys[187_654] = 9
    with pytest.raises(IndexError, match="187654"):
        count(len(keys))(keys, np.zeros(4, np.int32), np.zeros(1, np.int32))
        cp.synchronize()


def test_many_floats_are_added_to_a_few_elements():
    @cp.kernel
    def deposit(places, totals, seen):
        cuda.atomic.add(totals, places[cp.idx], 0.5)
        cuda.atomic.add(totals, 1, 1.0)
        if cp.idx == 0:
            seen[0] = 7

    places = np.random.default_rng(0).integers(0, 20, 1 << 17)
    memory = cp.ones(41, np.float32)
    expected = np.ones(41)
    expected[:0:-2] += np.bincount(places) / 2 + len(places) * (np.arange(20) == 1)
    expected[0] = 7
    deposit(len(places))(places, memory[:0:-2], memory[:1])
    np.testing.assert_array_equal(memory, expected)
    places[-1] = 20
    with pytest.raises(IndexError, match="totals"):
        deposit(len(places))(places, memory[:0:-2], memory[:1]), cp.synchronize()
