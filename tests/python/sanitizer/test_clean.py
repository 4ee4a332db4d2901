"""Correct kernels raise no alarm, and compute the same under the sanitizer."""

import numpy as np
import pytest
from support import run_python

import cudapy as cp
from bench import workload
from cudapy import cuda, int32, uint8

FULL = 0xFFFFFFFF
CORRECT = []


def correct(expected, grid=1, block=64):
    """The kernel gets two arrays of 256 zeros, and leaves `expected` in the first element of the second."""

    def register(function):
        CORRECT.append(pytest.param(function, expected, grid, block, id=function.__name__))
        return function

    return register


@correct(39)
def guard_before_a_barrier(x, y):
    tile = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    if t >= 40:
        return
    tile[t] = t
    cuda.syncthreads()
    y[t] = tile[39 - t]


@correct(8, block=40)
def full_mask_in_a_partial_warp(x, y):
    t = cuda.threadIdx.x
    if t >= 32:
        y[t - 32] = cuda.popc(cuda.ballot_sync(FULL, True))


@correct(sum(range(32)), block=32)
def reduction_with_syncwarp(x, y):
    tile = cuda.shared.array(32, int32)
    t = cuda.threadIdx.x
    tile[t] = t
    for gap in (16, 8, 4, 2, 1):
        cuda.syncwarp()
        if t < gap:
            tile[t] += tile[t + gap]
    if t == 0:
        y[0] = tile[0]


@correct(7, block=3)
def order_passed_on_through_a_third_lane(x, y):
    t = cuda.threadIdx.x
    if t == 0:
        x[0] = 7
    if t < 2:
        cuda.syncwarp(0b011)
    if t > 0:
        cuda.syncwarp(0b110)
    if t == 2:
        y[0] = x[0]


@correct(256, grid=4)
def atomics_alone(x, y):
    cuda.atomic.add(y, 0, 1)


@correct(256, grid=4)
def compare_and_swap_loop(x, y):
    seen = y[0]
    while (found := cuda.atomic.cas(y, 0, seen, seen + 1)) != seen:
        seen = found


@correct(2048, grid=32)
def lock_with_fences(x, y):
    while cuda.atomic.compare_and_swap(x, 0, 1) != 0:
        pass
    cuda.threadfence()
    y[0] += 1
    cuda.threadfence()
    cuda.atomic.exch(x, 0, 0)


@correct(sum(range(192)), grid=3)
def last_block_sums(x, y):
    is_last = cuda.shared.array(1, int32)
    x[cuda.grid(1)] = cuda.grid(1)
    cuda.threadfence()
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        is_last[0] = cuda.atomic.add(y, 1, 1) == cuda.gridDim.x - 1
    cuda.syncthreads()
    if is_last[0]:
        for i in range(cuda.threadIdx.x, 192, 64):
            cuda.atomic.add(y, 0, x[i])


@correct(128, grid=2)
def leader_publishes_for_its_block(x, y):
    x[cuda.grid(1)] = 1
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        cuda.threadfence()
        if cuda.atomic.add(y, 1, 1) == 1:
            y[0] = sum(x[:128])


@correct(9, grid=3, block=1)
def order_passed_on_through_a_third_block(x, y):
    i = cuda.grid(1)
    while i < 2 and cuda.atomic.add(x, i + 1, 0) == 0:
        pass
    if i == 2:
        y[1] = 9
    if i == 0:
        y[0] = y[1]
    cuda.threadfence()
    cuda.atomic.exch(x, i, 1)


@correct(128, grid=2)
def grid_syncs(x, y):
    i = cuda.grid(1)
    for step in range(2):
        x[i] = i + step
        cuda.cg.this_grid().sync()
        y[i] = x[127 - i]
        cuda.cg.this_grid().sync()


@correct(1, grid=3)
def blocks_that_return_before_a_grid_sync(x, y):
    if cuda.blockIdx.x == 2:
        return
    x[cuda.grid(1)] = 1
    cuda.cg.this_grid().sync()
    y[cuda.grid(1)] = x[127 - cuda.grid(1)]


@correct(5, grid=2, block=1)
def flag_from_a_later_block(x, y):
    if cuda.grid(1) == 1:
        y[1] = 5
        cuda.threadfence()
        cuda.atomic.exch(x, 0, 1)
    else:
        while cuda.atomic.add(x, 0, 0) == 0:
            pass
        y[0] = y[1]


@correct(64, grid=2)
def lock_in_shared_memory(x, y):
    lock = cuda.shared.array(1, int32)
    if cuda.threadIdx.x == 0:
        lock[0] = 0
    cuda.syncthreads()
    while cuda.atomic.cas(lock, 0, 0, 1) != 0:
        pass
    y[cuda.blockIdx.x] += 1
    cuda.threadfence_block()
    cuda.atomic.exch(lock, 0, 0)


@correct(sum(range(128)), grid=2)
def last_thread_sums(x, y):
    x[cuda.grid(1)] = cuda.grid(1)
    cuda.threadfence()
    if cuda.atomic.add(y, 1, 1) == 127:
        y[0] = sum(x[:128])


@correct(15)
def syncwarp_in_halves(x, y):
    t = cuda.threadIdx.x
    x[t] = t
    cuda.syncwarp(0xFFFF << (t & 16))
    y[t] = x[t ^ 15]


@correct(7, block=32)
def syncwarp_of_the_lanes_that_stay(x, y):
    t = cuda.threadIdx.x
    if t >= 8:
        return
    x[t] = t
    cuda.syncwarp(0xFF)
    y[t] = x[7 - t]


@correct(0x04030201)
def bytes_gathered_into_words(x, y):
    tile = cuda.shared.array(64, uint8)
    t = cuda.threadIdx.x
    tile[t] = t + 1
    cuda.syncthreads()
    if t < 16:
        y[t] = tile.view(int32)[t]


@correct(3, block=40)
def local_array_that_is_never_filled(x, y):
    stack = cuda.local.array(16, int32)
    t = cuda.threadIdx.x
    for k in range(t % 5 + 1):
        stack[k] = k + 3
    y[t] = stack[t % 5]


def nested_sum(n):
    own = cuda.local.array(2, int32)
    own[n % 2] = n
    return 0 if n == 0 else nested_sum(n - 1) + own[n % 2]


@correct(10 + 6)
def local_arrays_in_a_recursion(x, y):
    y[cuda.grid(1)] = nested_sum(4 + x[0]) + nested_sum(3 + x[0])


@pytest.mark.once
@pytest.mark.parametrize("tuning", ["never", "always"])
@pytest.mark.parametrize(("function", "expected", "grid", "block"), CORRECT)
def test_correct_kernel(function, expected, grid, block, tuning):
    x, y = np.zeros((2, 256), np.int32)
    with cp.sanitize():
        cp.kernel(function, tuning=tuning)[grid, block](x, y)
    assert y[0] == expected


@pytest.mark.once
@pytest.mark.parametrize("name", workload.NAMES)
def test_workload(name):
    case = workload.prepare(name, "tiny")
    args, expected = case.arguments(), case.reference()
    with cp.sanitize():
        workload.load(name, "cudapy").kernel[case.grid, case.block](*args.values())
    case.check(args, expected)


def test_neighbouring_bytes_and_device_arrays():
    @cp.kernel
    def number(x):
        x[cp.idx] += cp.idx

    x = cp.ones(200, np.uint8)
    with cp.sanitize():
        number(200)(x)
    assert x.tolist() == list(range(1, 201))


def test_other_errors_are_still_raised():
    @cp.kernel
    def beyond(x):
        x[cp.idx] = 1

    with pytest.raises(IndexError), cp.sanitize():
        beyond(5)(np.zeros(4))


@pytest.mark.once
def test_the_environment_turns_it_on(tmp_path):
    source = """
        import cudapy as cp

        @cp.kernel
        def collide(x):
            x[0] = cp.idx

        collide(2)([0])
    """
    assert "SanitizerError: data race on x[0]" in run_python(source, tmp_path, {"CUDAPY_SANITIZE": 1}).stderr
