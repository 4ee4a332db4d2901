"""Barriers and shared memory."""

import numpy as np
import pytest

import cudapy as cp
from cudapy import cuda, float32, int32, int64, uint8


@pytest.mark.parametrize("block", [(1,), (7,), (32,), (100,), (1024,), (5, 3), (16, 4, 2)])
def test_every_thread_sees_what_the_others_stored(kernel, block):
    @kernel
    def reverse(src, dst):
        tile = cuda.shared.array(1024, int64)
        size = cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z
        t = cuda.threadIdx.x + cuda.blockDim.x * (cuda.threadIdx.y + cuda.blockDim.y * cuda.threadIdx.z)
        own = src[cuda.blockIdx.x, t]
        tile[t] = own
        cuda.syncthreads()
        dst[cuda.blockIdx.x, t] = 1000 * own + tile[size - 1 - t]

    src = np.arange(3 * np.prod(block)).reshape(3, -1)
    dst = np.zeros_like(src)
    reverse[3, block](src, dst)
    np.testing.assert_array_equal(dst, 1000 * src + src[:, ::-1])


def test_threads_that_returned_take_no_part(kernel):
    @kernel
    def rotate(x):
        tile = cuda.shared.array(64, int64)
        i = cuda.grid(1)
        if i >= len(x):
            return
        t = cuda.threadIdx.x
        tile[t] = x[i]
        present = cuda.syncthreads_count(True)
        x[i] = tile[(t + 1) % present]

    x = np.arange(101)
    rotate[3, 64](x)
    assert x.tolist() == [*range(1, 64), 0, *range(65, 101), 64]


def test_a_barrier_waits_for_threads_that_are_about_to_return(kernel):
    @kernel
    def hand_over(out):
        tile = cuda.shared.array(64, int64)
        t = cuda.threadIdx.x
        if t % 2 == 0:
            cuda.syncthreads()
            out[t // 2] = tile[t + 1]
        else:
            tile[t] = t
            cuda.threadfence_block()
            return

    out = np.zeros(32, np.int64)
    hand_over[1, 64](out)
    assert out.tolist() == list(range(1, 64, 2))


def test_threads_leave_a_loop_of_barriers_one_by_one(kernel):
    @kernel
    def count_down(seen):
        t = cuda.threadIdx.x
        for step in range(100):
            if step > t:
                return
            seen[t] += cuda.syncthreads_count(True)

    seen = np.zeros(40, np.int64)
    count_down[1, 40](seen)
    np.testing.assert_array_equal(seen, np.cumsum(np.arange(40, 0, -1)))


def test_a_loop_with_barriers_can_break_and_continue(kernel):
    @kernel
    def bubble(x, rounds):
        tile = cuda.shared.array(48, int32)
        t = cuda.threadIdx.x
        tile[t] = x[t]
        step = 0
        while True:
            cuda.syncthreads()
            step += 1
            if step % 3 == 0:
                continue
            if cuda.syncthreads_and(t == 47 or tile[t] <= tile[t + 1]):
                break
            if t < 47 and t % 2 == step % 3 - 1 and tile[t] > tile[t + 1]:
                tile[t], tile[t + 1] = tile[t + 1], tile[t]
        x[t] = tile[t]
        rounds[t] = step

    x = np.random.default_rng(0).permutation(48).astype(np.int32)
    rounds = np.zeros(48, np.int64)
    bubble[1, 48](x, rounds)
    assert x.tolist() == list(range(48))
    assert len(set(rounds)) == 1


def block_total(tile, value):
    t = cuda.threadIdx.x
    tile[t] = value
    gap = len(tile) // 2
    while gap:
        cuda.syncthreads()
        if t < gap:
            tile[t] += tile[t + gap]
        gap //= 2
    cuda.syncthreads()
    total = tile[0]
    cuda.syncthreads()
    return total


def test_barriers_in_a_helper(kernel):
    @kernel
    def moments(x, out):
        tile = cuda.shared.array(128, int64)
        value = x[cuda.blockIdx.x, cuda.threadIdx.x]
        out[cuda.blockIdx.x, cuda.threadIdx.x] = block_total(tile, value * value) - block_total(tile, value)

    x = np.arange(5 * 128).reshape(5, 128)
    out = np.zeros_like(x)
    moments[5, 128](x, out)
    np.testing.assert_array_equal(out, np.broadcast_to((x * x - x).sum(1, keepdims=True), x.shape))


@pytest.mark.parametrize("limit", [0, 1, 69, 70])
def test_barriers_that_vote(kernel, limit):
    @kernel
    def vote(limit, out):
        t = cuda.threadIdx.x
        out[t, 0] = cuda.syncthreads_count(t < limit)
        out[t, 1] = cuda.syncthreads_and(t < limit)
        out[t, 2] = cuda.syncthreads_or(t < limit)

    out = np.zeros((70, 3), np.int64)
    vote[1, 70](limit, out)
    assert out.tolist() == [[limit, limit == 70, limit > 0]] * 70


def test_a_barrier_under_a_branch_that_the_whole_block_takes(kernel):
    @kernel
    def odd_blocks(x):
        tile = cuda.shared.array(32, int64)
        t = cuda.threadIdx.x
        if cuda.blockIdx.x % 2:
            tile[t] = x[cuda.blockIdx.x, t]
            cuda.syncthreads()
            x[cuda.blockIdx.x, t] = tile[31 - t]

    x = np.arange(128).reshape(4, 32)
    expected = x.copy()
    expected[1::2] = x[1::2, ::-1]
    odd_blocks[4, 32](x)
    np.testing.assert_array_equal(x, expected)


def test_local_arrays_survive_barriers(kernel):
    @kernel
    def keep(out):
        own = cuda.local.array(5, int64)
        t = cuda.threadIdx.x
        for k in range(5):
            own[k] = 10 * t + k
            cuda.syncthreads()
        out[t] = own[t % 5]

    out = np.zeros(50, np.int64)
    keep[1, 50](out)
    assert out.tolist() == [10 * t + t % 5 for t in range(50)]


def test_dynamic_shared_views_alias_each_other_and_not_static_arrays(kernel):
    @kernel
    def alias(out):
        fixed = cuda.shared.array(8, uint8)
        reals = cuda.shared.array(0, float32)
        words = cuda.shared.array(0, int32)
        t = cuda.threadIdx.x
        reals[t] = t
        fixed[t] = 255
        cuda.syncthreads()
        out[t] = words[len(words) - 1 - t]

    out = np.zeros(8, np.int32)
    alias[1, 8, 0, 32](out)
    np.testing.assert_array_equal(out.view(np.float32), np.arange(7, -1, -1))


def test_shared_atomics(kernel):
    @kernel
    def tally(data, counts):
        bins = cuda.shared.array(8, int32)
        t = cuda.threadIdx.x
        if t < 8:
            bins[t] = 0
        cuda.syncthreads()
        for i in range(cuda.grid(1), len(data), cuda.gridsize(1)):
            cuda.atomic.add(bins, data[i], 1)
        cuda.syncthreads()
        if t < 8:
            cuda.atomic.add(counts, t, bins[t])

    data = np.random.default_rng(1).integers(0, 8, 10_001)
    counts = np.zeros(8, np.int32)
    tally[7, 96](data, counts)
    np.testing.assert_array_equal(counts, np.bincount(data))


@pytest.mark.parametrize("threads", [32, 256])
def test_a_failure_before_a_barrier_is_raised_and_not_one_after_it(kernel, threads):
    @kernel
    def fall(x):
        x[cuda.threadIdx.x % 32] = 1
        cuda.syncthreads()
        raise ValueError("too late")

    with pytest.raises(IndexError):
        fall[1, threads](np.zeros(9))
        cp.synchronize()


def test_a_failed_check_does_not_strand_the_threads_at_a_barrier(kernel):
    @kernel
    def fall(x):
        flag = cuda.shared.array(1, int32)
        if cuda.threadIdx.x == 0:
            flag[0] = 0
        cuda.syncthreads()
        if cuda.threadIdx.x == 41:
            flag[0] = x[cuda.threadIdx.x] + 1
        while True:
            cuda.syncthreads()
            if flag[0]:
                break

    with pytest.raises(IndexError, match="41"):
        fall[4, 64](np.zeros(3, np.int32))
        cp.synchronize()
