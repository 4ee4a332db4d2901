"""Optimisations that deal out the work anew among threads, against the plain variant."""

import numpy as np
import pytest
from support import assert_same_bits
from support.idioms import N, compare, floats, named

import cudapy as cp
from cudapy import cuda

# Grid-stride loops.


def update(x, out):
    """each iteration of the grid-stride loop is a thread"""
    scale = x[0]
    for i in range(cuda.grid(1) + 1, len(out) - 1, cuda.gridsize(1)):
        if x[i] > 1:
            continue
        out[i] += scale * (x[i - 1] + x[i + 1])


def in_a_while(x, out):
    """each iteration of the grid-stride loop is a thread"""
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    while i < len(out):
        out[i] -= x[i]
        i += cuda.blockDim.x * cuda.gridDim.x


def reads_its_last_result(x, out):
    """two iterations may use one element"""
    for i in range(cuda.grid(1), len(out), cuda.gridsize(1)):
        if i >= 64:
            out[i] += out[i - 64]


def sums_by_thread(x, out):
    """uses the thread's index in other ways"""
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        out[cuda.grid(1)] += x[i]


def sums_by_remainder(x, out):
    """two iterations may use one element"""
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        out[i % 64] += x[i]


def carries(x, out):
    """depends on those before it"""
    total = 0.0
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        total += x[i]
        out[i] = total


def carries_an_array(x, out):
    total = cuda.local.array(1, np.float32)
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        total[0] += x[i]
        out[i] = total[0]


@named(
    update, in_a_while, reads_its_last_result, sums_by_thread, sums_by_remainder, carries, carries_an_array
)
def test_grid_stride_loops(function):
    compare(function, (2, 32), *(lambda rng, n=n: (floats(rng, n), floats(rng, n)) for n in (N, 5000, 64)))


def test_one_thread_strides_over_elements_that_share_memory():
    def make(step):
        return lambda rng: (
            floats(rng, N),
            np.lib.stride_tricks.as_strided(floats(rng, 3 * N), (N,), (4 * step,)),
        )

    tuned = cp.kernel(tuning="gpu")(update)[1, 1]
    for step in (3, 0):
        actual, expected = (make(step)(np.random.default_rng(7)) for _ in range(2))
        tuned(*actual)
        cp.kernel(tuning="plain")(update)[1, 1](*expected)
        assert_same_bits(actual[1].copy(), expected[1].copy())


def test_grid_stride_loops_in_two_dimensions():
    def blend(x, out):
        """each iteration of the grid-stride loop is a thread"""
        (row, column), (rows, columns) = cuda.grid(2), cuda.gridsize(2)
        for i in range(row, out.shape[0], rows):
            weight = x[i, 0]
            for j in range(column, out.shape[1], columns):
                out[i, j] = out[i, j] * weight + x[i, j]

    shapes = (70, 300), (3, 1), (0, 5)
    compare(blend, ((2, 3), (8, 8)), *(lambda rng, s=s: (floats(rng, *s), floats(rng, *s)) for s in shapes))


# Lanes that take other work.


def random_walk(seeds, out, total):
    """takes another thread's work"""
    i = cuda.grid(1)
    if i < len(out) and seeds[i] % 5:
        draw, place, steps = seeds[i], 0, 0
        while abs(place) < 12:
            draw = (draw * 48271 + 11) % 2147483647
            place += 1 if draw & 64 else -1
            steps += 1
            if steps > 400:
                return
        out[i] += steps
        cuda.atomic.add(total, 0, steps)


def generator_in_memory(seeds, out, total):
    """takes another thread's work"""
    i = cuda.grid(1)
    if i < len(out):
        while seeds[i] % 61:
            seeds[i] = (seeds[i] * 48271 + 11) % 2147483647
            out[i] += 1


def writes_first(seeds, out, total):
    """the code around it has effects"""
    i = cuda.grid(1)
    if i < len(out):
        out[i] += 1
        n = seeds[i]
        while n % 50:
            n = (n * 48271 + 11) % 2147483647
        seeds[i] = n


def counts_up(seeds, out, total):
    """it draws no random numbers"""
    i = cuda.grid(1)
    if i < len(out):
        n = seeds[i]
        while n % 200:
            n += 7
        out[i] = n


@named(random_walk, generator_in_memory, writes_first, counts_up)
@pytest.mark.parametrize("geometry", [(11, 128), (1, 7), (8, 128)])
def test_lanes_take_other_work(function, geometry):
    compare(
        function,
        geometry,
        lambda rng: (rng.integers(1, 9999, N), np.ones(N, np.int64), np.zeros(1, np.int64)),
    )


def test_a_count_in_32_bits_still_overflows():
    @cp.kernel(tuning="gpu")
    def count_halvings(x, out):
        n, count = x[cp.idx], 2**31 - 10
        while n != 1:
            n //= 2
            count += 1
        out[cp.idx] = count

    x, out = 2 ** np.arange(11), np.zeros(11, np.int32)
    assert "min.u32" in count_halvings(10).ptx(x, out, arch="sm_90")
    count_halvings(10)(x, out)
    assert out[:10].tolist() == list(range(2**31 - 10, 2**31))
    with pytest.raises(OverflowError, match=str(2**31)):
        count_halvings(11)(x, out)


@pytest.mark.parametrize("shape", [(1, 270_001, 9), (530_001, 2, 9)])
def test_more_rows_than_a_grid_has_blocks(shape):
    @cp.kernel(tuning="gpu")
    def number(out, table, bad):
        is_bad = cp.idx == 5 and cp.idy + cp.idz == bad
        out[cp.idz, cp.idy, cp.idx] = table[9 if is_bad else 0] + cp.uint8(cp.idx + 3 * cp.idy + 7 * cp.idz)

    out, table = cp.zeros(shape, np.uint8), cp.ones(1, np.uint8)
    number(*shape[::-1])(out, table, -1)
    z, y, x = (each.astype(np.uint8) for each in np.ogrid[tuple(map(slice, shape))])
    np.testing.assert_array_equal(out.numpy(), 1 + x + 3 * y + 7 * z)
    with pytest.raises(IndexError, match=rf"thread \(5, {shape[1] - 1}(, {shape[0] - 1})?\)"):
        number(*shape[::-1])(out, table, shape[0] + shape[1] - 2)
        cp.synchronize()
