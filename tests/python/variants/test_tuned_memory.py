"""Optimisations of loads and stores, against the plain variant."""

import math

import numpy as np
import pytest
from support.idioms import N, compare, floats, named

import cudapy as cp
from cudapy import cuda

# Stores in the arms of a branch.


def three_arms(x, a, b):
    """are made as one"""
    i = cuda.grid(1)
    if i < len(x):
        if x[i] > 1:
            a[i, 0], b[i] = 1, x[i]
        elif x[i] > 0:
            b[i], a[i, 0] = math.sqrt(x[i]), 2
        else:
            a[i, 0], a[i, 1] = 3, 4


def early_return(x, a, b):
    """are made as one"""
    i = cuda.grid(1)
    if i >= len(x):
        return
    if x[i] < 0:
        b[i] = 0
        return
    b[i] = math.sqrt(x[i])


def stored_and_read_again(x, a, b):
    i = cuda.grid(1)
    if i < len(x):
        if x[i] > 0:
            a[i, 0] = 1
            b[i] = a[i, int(x[i] > 1)]
        else:
            a[i, 0] = 2
            a[i, int(x[i] < -1)] = 3


@named(three_arms, early_return, stored_and_read_again)
def test_stores_in_arms(function):
    compare(function, (11, 128), lambda rng: (floats(rng, N), floats(rng, N, 2), floats(rng, N)))


# Elements that stay in registers.


def sums_under_a_condition(x, a, n):
    """an element of a stays in a register"""
    i = cuda.grid(1)
    if i < len(a):
        for j in range(len(x)):
            if x[j] > x[i]:
                a[i, 0] += x[j]
                a[i, 1] *= 0.5
            if a[i, 0] > 30:
                return
        a[i, 1] += 1


def owners_take_turns(x, a, n):
    """an element of a stays in a register"""
    i = cuda.grid(1)
    for j in range(len(x)):
        if i == n:
            a[3, 1] += x[j]


def beyond_the_end(x, a, n):
    """an element of a stays in a register"""
    i = cuda.grid(1)
    for j in range(len(x)):
        if i < len(a) and x[j] > 0:
            a[i, 0] -= x[j]
        if x[j] > 100:
            a[i, 1] = x[i * 10**9]


def state_in_a_while(x, a, n):
    """an element of a stays in a register"""
    i = cuda.grid(1)
    if i < len(a):
        for _ in range(n):
            while a[i, 0] < 50:
                a[i, 0] += abs(x[i]) + 1
                if a[i, 0] > 40:
                    break
                a[i, 1] += a[i, 0]
            a[i, 0] -= 20


def may_be_one_element(x, a, n):
    i = cuda.grid(1)
    if i < len(a):
        for j in range(len(x)):
            if x[j] > 0:
                a[i, 0] += 1
                a[i, i % 2] *= 0.5
            a[i, j % 2] += 1


@named(sums_under_a_condition, owners_take_turns, beyond_the_end, state_in_a_while, may_be_one_element)
def test_elements_in_registers(function):
    compare(
        function,
        (3, 128),
        lambda rng: (floats(rng, 300), floats(rng, 290, 2), 5),
        lambda rng: (floats(rng, 300), floats(rng, 290, 4)[::-1, ::2], 5),
    )


# Local arrays.


def nearest_five(x, out):
    """kept in registers"""
    i = cuda.grid(1)
    if i < len(out):
        best = cuda.local.array(5, np.float32)
        best[:] = math.inf
        for c in range(x.shape[1]):
            distance, k = abs(x[i, c]), 4
            if distance < best[4]:
                while k > 0 and best[k - 1] > distance:
                    best[k] = best[k - 1]
                    k -= 1
                best[k] = distance
        out[i] = best[4] - best[1] * best[i % 5]


def sorted_window(x, out):
    """kept in registers"""
    i = cuda.grid(1)
    if i < len(out):
        window = cuda.local.array(9, np.float32)
        for a in range(9):
            key, b = x[i, a], a
            while b > 0 and window[b - 1] > key:
                window[b] = window[b - 1]
                b -= 1
            window[b] = key
        out[i] = window[4] + 2 * window[0] - window[8]


def votes(x, out):
    """kept in registers"""
    i = cuda.grid(1)
    if i < len(out):
        counts = cuda.local.array((2, 3), np.int32)
        for c in range(x.shape[1]):
            counts[c % 2, int(x[i, c] > 0) - int(x[i, c] > 1) * 2] += 1
        out[i] = counts[0, 0] * 100 + counts[1, 2] * 10 + counts[1, 1]


def two_types(x, out):
    """stays in memory"""
    i = cuda.grid(1)
    if i < len(out):
        pair = cuda.local.array(2, np.float32)
        pair[0], pair[1] = x[i, 0], x[i, 1]
        out[i] = pair.view(np.int64)[0] % 1000


@named(nearest_five, sorted_window, votes, two_types)
def test_local_arrays(function):
    compare(function, (3, 128), lambda rng: (floats(rng, 333, 21), floats(rng, 333)))


# Rows.


def running_sum(x, wide, out):
    """through shared memory"""
    row = cuda.grid(1)
    if row < len(x):
        total = 0.0
        for c in range(x.shape[1]):
            total += x[row, c]
            out[row, c] = total if total > 0 else wide[row, c]
        for c in range(1, x.shape[1]):
            out[row, c] += x[row, c - 1]
        out[row, 0] += out[row, 40]


def some_rows(x, wide, out):
    """through shared memory"""
    row = cuda.grid(1)
    if row < len(x) and (row < 100 or x[row, 0] > 0):
        for c in range(x.shape[1]):
            wide[row, c] = wide[row, c] * x[row, c] + c


def recurrence(x, wide, out):
    row = cuda.grid(1)
    if row < len(x):
        for c in range(1, x.shape[1]):
            out[row, c] = 0.5 * out[row, c - 1] + x[row, c]


@named(running_sum, some_rows, recurrence)
@pytest.mark.parametrize("columns", [100, 71])
def test_rows(function, columns):
    def make(rng):
        return floats(rng, 205, columns), rng.random((205, columns)), floats(rng, 205, columns)

    compare(function, (2, 128), make)


# Windows.


def clamped_window(x, r, out):
    """threads are widened"""
    i = cuda.grid(1)
    if i < len(x):
        total = np.float32(0)
        for k in range(max(i - r, 0), min(i + r + 1, len(x))):
            total = total / 2 + x[k]
        out[i] = total


def falling_window(x, r, out):
    """threads are widened"""
    i = cuda.grid(1)
    if i < len(x):
        total = np.float32(0)
        for k in range(i + 2, i - 3, -1):
            if 0 <= k < len(x):
                total = total / 2 + r * x[k]
        out[i] = total


@named(clamped_window, falling_window)
def test_windows(function):
    makers = (lambda rng, r=r: (floats(rng, N), r, floats(rng, N)) for r in (3, 5, 0, -2, 2 * N))
    compare(function, (11, 128), *makers)


# Loops whose bounds are data of 64 bits.


def segment_sums(bounds, base, x, out):
    i = cuda.grid(1)
    if i < len(out):
        total = 0
        for k in range(bounds[i], bounds[i + 1]):
            total = 3 * total % 1009 + x[k - base] + k % 7
        out[i] = total


def test_segments_near_and_far():
    def segments(base, shift):
        def make(rng):
            bounds = np.cumsum(rng.integers(-2, 14, N + 1)) + 20
            x = rng.integers(0, 99, bounds.max())
            return bounds + base + shift, np.int64(base), x, np.zeros(N, np.int64)

        return make

    bases = (0, -(2**20) - 3000, 2**31 - 33 * 2**20 - 3000, 2**31 - 3000, 2**40)
    compare(segment_sums, (11, 128), *(segments(base, shift) for base in bases for shift in (0, -300)))


# Indices that are tested once.


def walk_a_tree(children, left, right, out):
    """one test stands for"""
    i = cuda.grid(1)
    if i < len(out):
        node = i % 7 - 3
        while abs(out[i]) < 9:
            side = 0
            if left[node] < out[i] or right[node] > 1:
                side = 1
            out[i] += abs(right[node]) + 0.5
            node = children[node, side]


def trees(last):
    return lambda rng: (rng.integers(-40, last, (50, 2)), floats(rng, 44), floats(rng, 47), floats(rng, 300))


def test_indices_tested_once():
    compare(walk_a_tree, (3, 128), trees(44))
    with pytest.raises(IndexError, match="size 44"):
        cp.kernel(tuning="gpu")(walk_a_tree)[3, 128](*trees(47)(np.random.default_rng(7)))
        cp.synchronize()


def corners(x, y, grid, out):
    """one test stands for"""
    p = 128 * cuda.blockIdx.x + cuda.threadIdx.x
    if p < len(out):
        i = math.floor(x[p])
        j = math.floor(y[p])
        out[p] = (x[p] - i) * grid[i, j] + grid[i + 1, j] + (y[p] - j) * grid[i, j + 1] + grid[i + 1, j + 1]


def points(rng, *last):
    x, y = rng.uniform(-5, 4, (2, N)).astype(np.float32)
    x[-1], y[-1] = last or (-0.0, 5.5)
    return x, y, floats(rng, 5, 7), floats(rng, N)


def test_the_corners_of_a_cell():
    compare(corners, (11, 128), points)


@pytest.mark.parametrize(
    ("last", "error", "words"),
    [
        ((4.5, 0), IndexError, "size 5"),
        ((0, 6), IndexError, "size 7"),
        ((math.inf, math.nan), OverflowError, "inf"),
        ((1, -math.inf), OverflowError, "-inf"),
    ],
)
def test_a_point_outside_the_grid_gives_its_first_error(last, error, words):
    with pytest.raises(error, match=words):
        cp.kernel(tuning="gpu")(corners)[11, 128](*points(np.random.default_rng(7), *last))
        cp.synchronize()


# Loads that are made together.


def all_pairs(x, lists, out):
    """are made together"""
    i = cuda.grid(1)
    if i < len(out):
        for j in range(len(x)):
            if j == i:
                continue
            out[i] += x[j, 2] / (1 + abs(x[j, 0] - x[i, 0]))


def neighbours(x, lists, out):
    """are made together"""
    i = cuda.grid(1)
    if i < len(out):
        total = 0.0
        for slot in range(1, lists[i, 0] % 12 + 1):
            gap = x[lists[i, slot], 0] - x[i, 0]
            if gap > 0:
                total += math.sqrt(gap) * x[lists[i, slot], 1]
        out[i] = total


def scatters(x, lists, out):
    """are made together"""
    for j in range(cuda.grid(1), len(x), 16):
        cuda.atomic.max(out, lists[j, 0], x[j, 1])


def next_if_there_is_one(x, lists, out):
    i = cuda.grid(1)
    if i < len(out):
        for j in range(len(x)):
            if j + 1 < len(x) and lists[i, 1] > j:
                out[i] += x[j + 1, 0]


@named(all_pairs, neighbours, scatters, next_if_there_is_one)
def test_loads_made_together(function):
    def make(n):
        return lambda rng: (floats(rng, n, 3), rng.integers(-3, n, (n, 13)), floats(rng, n))

    compare(function, (3, 128), make(301), make(383))
