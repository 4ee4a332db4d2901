"""Grid syncs, locks, and threads that wait for one another."""

import numpy as np
import pytest

import cudapy as cp
from cudapy import cuda


def test_a_grid_sync_orders_all_blocks(kernel):
    @kernel
    def rotate(rows):
        grid = cuda.cg.this_grid()
        i = cuda.grid(1)
        for step in range(1, rows.shape[0]):
            rows[step, i] = rows[step - 1, (i + 77) % rows.shape[1]] + 1
            grid.sync()

    rows = np.zeros((6, 20 * 48), np.int64)
    rows[0] = np.arange(rows.shape[1])
    rotate[20, 48](rows)
    np.testing.assert_array_equal(rows[5], np.roll(rows[0], -5 * 77) + 5)


def test_threads_and_blocks_that_returned_take_no_part_in_a_grid_sync(kernel):
    @kernel
    def mirror(x, out):
        i = cuda.grid(1)
        if i >= len(x):
            return
        x[i] = i
        cuda.cg.this_grid().sync()
        out[i] = x[len(x) - 1 - i]

    x, out = np.zeros((2, 70), np.int64)
    mirror[8, 32](x, out)
    assert out.tolist() == list(range(69, -1, -1))


def test_a_grid_too_large_to_wait_together_is_refused():
    @cp.kernel
    def everyone():
        cuda.cg.this_grid().sync()

    with pytest.raises(ValueError, match="limit"):
        everyone[100_000, 256]()


def lock(mutex):
    while cuda.atomic.compare_and_swap(mutex, 0, 1) != 0:
        pass
    cuda.threadfence()


def unlock(mutex):
    cuda.threadfence()
    cuda.atomic.exch(mutex, 0, 0)


def test_a_spin_lock(kernel):
    @kernel
    def add(mutex, total):
        lock(mutex)
        total[0] += cuda.grid(1)
        unlock(mutex)

    total = np.zeros(1, np.int64)
    add[9, 40](np.zeros(1, np.int32), total)
    assert total[0] == sum(range(360))


def test_threads_wait_for_later_threads_and_later_blocks(kernel):
    @kernel
    def relay(turn, order):
        i = cuda.grid(1)
        while cuda.atomic.add(turn, 0, 0) != len(order) - 1 - i:
            pass
        order[i] = cuda.atomic.add(turn, 0, 1)

    order = np.zeros(12 * 8, np.int64)
    relay[12, 8](np.zeros(1, np.int32), order)
    assert order.tolist() == list(range(95, -1, -1))


def test_a_grid_barrier_made_of_atomics(kernel):
    @kernel
    def meet(arrived, x, out):
        i = cuda.grid(1)
        x[i] = i
        cuda.threadfence()
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            cuda.atomic.add(arrived, 0, 1)
            while cuda.atomic.add(arrived, 0, 0) < cuda.gridDim.x:
                pass
            cuda.threadfence()
        cuda.syncthreads()
        out[i] = x[len(x) - 1 - i]

    x, out = np.zeros((2, 50 * 64), np.int64)
    meet[50, 64](np.zeros(1, np.int32), x, out)
    np.testing.assert_array_equal(out, np.arange(len(x))[::-1])


def wait_below(turn, depth):
    if depth > 0:
        return wait_below(turn, depth - 1) + 1
    while cuda.atomic.add(turn, 0, 0) != 15 - cuda.grid(1):
        pass
    return 100 * cuda.atomic.add(turn, 0, 1)


def test_a_thread_can_wait_inside_a_recursion(kernel):
    @kernel
    def relay(turn, out):
        out[cuda.grid(1)] = wait_below(turn, cuda.grid(1))

    out = np.zeros(16, np.int64)
    relay[2, 8](np.zeros(1, np.int32), out)
    assert out.tolist() == [100 * (15 - i) + i for i in range(16)]


def test_a_failure_under_a_lock_does_not_hang(kernel):
    @kernel
    def fall(mutex, x):
        lock(mutex)
        x[cuda.grid(1)] = 1
        unlock(mutex)

    with pytest.raises(IndexError):
        fall[8, 32](np.zeros(1, np.int32), np.zeros(100))
        cp.synchronize()


def test_a_failure_before_a_grid_sync_does_not_hang(kernel):
    @kernel
    def fall(x):
        for step in range(3):
            x[cuda.grid(1)] = 1 // (cuda.grid(1) + 1000 * step - 1200)
            cuda.cg.this_grid().sync()

    with pytest.raises(ZeroDivisionError):
        fall[8, 32](np.zeros(256))
        cp.synchronize()
