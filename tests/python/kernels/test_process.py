"""Threads, signals, exit and the import itself."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run_python

import cudapy as cp


def test_eight_threads_on_one_first_compile(device):
    def square(x):
        return x * x

    @cp.kernel
    def fill(out, seed):
        out[cp.idx] = square(seed) + cp.idx

    start = threading.Barrier(8)

    def work(seed):
        out = np.zeros(100, np.int64)
        with cp.on(device):
            start.wait()
            for _ in range(20):
                fill(100)(out, seed)
        return out

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    np.testing.assert_array_equal(results, np.arange(8)[:, None] ** 2 + np.arange(100))
    assert len(fill.signatures) == 1


@pytest.mark.cpu_only
def test_other_threads_run_during_a_launch():
    @cp.kernel
    def wait_for(flags):
        cp.cuda.atomic.add(flags, 0, 1)
        for _ in range(1 << 32):
            if cp.cuda.atomic.add(flags, 1, 0):
                flags[2] = 1
                return

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    flags = np.zeros(3, np.int32)
    other = threading.Thread(target=answer, daemon=True)
    other.start()
    wait_for(1)(flags)
    other.join()
    assert flags[2] == 1


@pytest.mark.cpu_only
def test_ctrl_c_ends_a_long_launch(tmp_path):
    script = """
        import os, signal, threading, time
        import numpy as np, cudapy as cp

        @cp.kernel
        def spin(x, n):
            for _ in range(n):
                x[1 + cp.idx % 8] = x[1 + cp.idx % 8] * 0.5 + 1
                x[0] = 1

        def interrupt():
            while not x[0]:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.zeros(9)
        threading.Thread(target=interrupt).start()
        try:
            spin(1 << 30)(x, 100_000)
        except KeyboardInterrupt:
            x[:] = 0
            spin(1)(x, 1)
            print(x[1])
    """
    finished = run_python(script, tmp_path, {"CUDAPY_DEVICE": "cpu"}, timeout=60)
    assert finished.stdout == "1.0\n", finished.stderr


def test_exit_while_a_daemon_thread_launches(tmp_path, device):
    script = """
        import threading
        import cudapy as cp

        @cp.kernel
        def bump(x):
            x[cp.idx] += 1

        def work():
            global kept
            kept = cp.zeros(100_000)
            while True:
                bump(len(kept))(kept)
                bump(2)([1, 2])
                started.set()

        started = threading.Event()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """
    finished = run_python(script, tmp_path, {"CUDAPY_DEVICE": device})
    assert (finished.returncode, finished.stderr) == (0, "")


@pytest.mark.once
@pytest.mark.parametrize("order", ["numba, cudapy", "cudapy, numba"])
def test_beside_numba_and_its_llvm(tmp_path, order):
    pytest.importorskip("numba")
    script = f"""
        import {order}

        @numba.njit
        def one():
            return 1

        @cudapy.kernel(numba.void(numba.int64[:]))
        def k(out):
            out[0] = numba.int32(one())

        out = [0]
        k(1)(out)
        print(one(), *out)
    """
    finished = run_python(script, tmp_path)
    assert finished.stdout == "1 1\n", finished.stderr


@pytest.mark.once
def test_importing_loads_no_optional_part(tmp_path):
    script = """
        import sys, cudapy
        print(*sorted({"cudapy.cuda", "cudapy.raw", "cudapy._pickling", "ml_dtypes"} & set(sys.modules)))
        print("libcuda.so" in open("/proc/self/maps").read())
        from cudapy import *
    """
    finished = run_python(script, tmp_path)
    assert (finished.stdout, finished.stderr) == ("\nFalse\n", "")
