"""Shuffles, votes and matches."""

import numpy as np
import pytest

from cudapy import cuda, int64

FULL = 0xFFFFFFFF
LANES = np.arange(32)


def bits(lanes):
    return sum(1 << int(lane) for lane in lanes)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
def test_shuffles(kernel, dtype):
    @kernel
    def shuffle(x, amount, out):
        t = cuda.threadIdx.x
        out[0, t] = cuda.shfl_sync(FULL, x[t], (7 * t + amount) % 32)
        out[1, t] = cuda.shfl_up_sync(FULL, x[t], amount)
        out[2, t] = cuda.shfl_down_sync(FULL, x[t], amount)
        out[3, t] = cuda.shfl_xor_sync(FULL, x[t], amount)

    x = (np.arange(64) * 3 - 70).astype(dtype)
    out = np.zeros((4, 64), dtype)
    shuffle[1, 64](x, 5, out)
    up, down = np.where(LANES >= 5, LANES - 5, LANES), np.where(LANES < 27, LANES + 5, LANES)
    for row, sources in zip(out, [(7 * LANES + 5) % 32, up, down, LANES ^ 5], strict=True):
        np.testing.assert_array_equal(row, x.reshape(2, 32)[:, sources].ravel())


@pytest.mark.parametrize("block", [(96,), (32, 2), (8, 8), (12, 3, 2)])
def test_warps_are_runs_of_32_threads_in_any_block_shape(kernel, block):
    @kernel
    def leaders(out):
        t = cuda.threadIdx.x + cuda.blockDim.x * (cuda.threadIdx.y + cuda.blockDim.y * cuda.threadIdx.z)
        out[t, 0] = cuda.laneid
        out[t, 1] = cuda.shfl_sync(FULL, t, 0)

    out = np.zeros((np.prod(block), 2), np.int64)
    leaders[1, block](out)
    assert out.tolist() == [[t % 32, t // 32 * 32] for t in range(len(out))]


def test_votes_in_full_and_partial_warps(kernel):
    @kernel
    def vote(x, out):
        t = cuda.threadIdx.x
        out[t, 0] = cuda.ballot_sync(FULL, x[t])
        out[t, 1] = cuda.all_sync(FULL, x[t])
        out[t, 2] = cuda.any_sync(FULL, x[t])
        out[t, 3] = cuda.eq_sync(FULL, x[t])

    x = np.concatenate([LANES % 3 == 0, LANES < 0, LANES[:11] >= 0])
    out = np.zeros((75, 4), np.uint32)
    vote[1, 75](x, out)
    for first in range(0, 75, 32):
        warp = x[first : first + 32]
        expected = [bits(np.flatnonzero(warp)), warp.all(), warp.any(), len(set(warp)) == 1]
        assert out[first : first + 32].tolist() == [expected] * len(warp)


def test_lanes_that_returned_take_no_part(kernel):
    @kernel
    def survivors(out):
        t = cuda.threadIdx.x
        if t % 4 == 1:
            return
        out[t] = cuda.ballot_sync(FULL, True)

    out = np.zeros(32, np.uint32)
    survivors[1, 32](out)
    assert out.tolist() == [0 if t % 4 == 1 else bits(LANES[LANES % 4 != 1]) for t in range(32)]


def warp_total(value):
    for gap in (16, 8, 4, 2, 1):
        value += cuda.shfl_xor_sync(FULL, value, gap)
    return value


def test_shuffles_under_a_branch_that_one_warp_takes(kernel):
    @kernel
    def total(x, out):
        partial = cuda.shared.array(32, int64)
        t = cuda.threadIdx.x
        own = warp_total(x[cuda.blockIdx.x, t])
        if cuda.laneid == 0:
            partial[t // 32] = own
        cuda.syncthreads()
        if t // 32 == 0:
            own = warp_total(partial[t] if t < cuda.blockDim.x // 32 else 0)
            out[cuda.blockIdx.x, t] = own

    x = np.arange(3 * 160).reshape(3, 160)
    out = np.zeros((3, 32), np.int64)
    total[3, 160](x, out)
    np.testing.assert_array_equal(out, np.broadcast_to(x.sum(1, keepdims=True), out.shape))


def test_halves_of_a_warp_shuffle_apart(kernel):
    @kernel
    def halves(out):
        t = cuda.threadIdx.x
        if t < 16:
            out[t] = cuda.shfl_sync(0x0000FFFF, t, 3)
        else:
            out[t] = cuda.shfl_xor_sync(0xFFFF0000, t, 1)

    out = np.zeros(32, np.int64)
    halves[1, 32](out)
    assert out.tolist() == [3] * 16 + [t ^ 1 for t in range(16, 32)]


def test_lanes_meet_from_both_arms_of_a_branch(kernel):
    @kernel
    def exchange(out):
        tile = cuda.shared.array(32, int64)
        t = cuda.threadIdx.x
        if t % 2:
            tile[t] = t
            cuda.syncwarp()
            out[t] = tile[t - 1]
        else:
            tile[t] = -t
            cuda.syncwarp()
            out[t] = tile[t + 1]

    out = np.zeros(32, np.int64)
    exchange[1, 32](out)
    assert out.tolist() == [1 - t if t % 2 else t + 1 for t in range(32)]


def test_a_ballot_gives_the_mask_for_a_loop_that_lanes_leave_at_different_times(kernel):
    @kernel
    def company(out):
        t = cuda.threadIdx.x
        mask = cuda.ballot_sync(FULL, True)
        step = 0
        while step <= t:
            out[t] += cuda.popc(mask)
            step += 1
            mask = cuda.ballot_sync(mask, step <= t)

    out = np.zeros(32, np.int64)
    company[1, 32](out)
    np.testing.assert_array_equal(out, np.cumsum(32 - LANES))


def test_matches(kernel):
    @kernel
    def match(x, out):
        t = cuda.threadIdx.x
        out[t, 0] = cuda.match_any_sync(FULL, x[t])
        out[t, 1], out[t, 2] = cuda.match_all_sync(FULL, x[t])

    x = np.concatenate([(LANES % 3) << 40, np.full(32, -1)])
    out = np.zeros((64, 3), np.uint32)
    match[1, 64](x, out)
    assert out[:32].tolist() == [[bits(LANES[LANES % 3 == t % 3]), 0, 0] for t in range(32)]
    assert out[32:].tolist() == [[FULL, FULL, 1]] * 32


def test_the_active_mask_holds_its_own_lane_and_none_from_another_branch(kernel):
    @kernel
    def active(out):
        t = cuda.threadIdx.x
        if t % 3 == 0:
            out[t // 3] = cuda.activemask()

    out = np.zeros(11, np.uint32)
    active[1, 32](out)
    for lane, mask in zip(LANES[::3].tolist(), out.tolist(), strict=True):
        assert mask >> lane & 1
        assert mask & ~bits(LANES[::3]) == 0
