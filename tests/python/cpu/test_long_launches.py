"""Launches that take much time or much stack."""

import threading

import numpy as np
import pytest
from support import run_python

import cudapy as cp
from cudapy import cuda, int64

pytestmark = pytest.mark.cpu_only


def call_on_a_small_stack(launch, *args):
    before = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=launch, args=args)
        thread.start()
        thread.join()
    finally:
        threading.stack_size(before)


def descend(n):
    return 0 if n == 0 else (descend(n - 1) * 3 + 1) % 1_000_003


def test_recursion_may_go_deeper_than_the_threads_stack():
    @cp.kernel(max_depth=100_000)
    def dive(n, out):
        out[cp.idx] = descend(n)

    out = np.zeros(3, np.int64)
    dive(3)(0, out)
    call_on_a_small_stack(dive(3), 99_000, out)
    assert out.tolist() == [(pow(3, 99_000, 2_000_006) - 1) // 2] * 3


def test_local_arrays_may_be_larger_than_the_threads_stack():
    @cp.kernel
    def fill(out):
        own = cuda.local.array(50_000, int64)
        for k in range(len(own)):
            own[k] = k
        out[0] = own[out[0]]

    out = np.zeros(1, np.int64)
    fill(1)(out)
    out[0] = -1
    call_on_a_small_stack(fill(1), out)
    assert out[0] == 49_999


def test_ctrl_c_ends_any_kind_of_endless_launch(tmp_path):
    source = """
        import signal
        import numpy as np
        import cudapy as cp
        from cudapy import cuda

        def looping(x, n):
            while n:
                pass

        def counting(x, n):
            for k in range(n * 2**31 - 1):
                for j in range(n * 1000):
                    x[cp.idx] = x[cp.idx] * 3 + j

        def spinning(x, n):
            while cuda.atomic.add(x, 0, 0) < n:
                pass

        def meeting(x, n):
            while n:
                cuda.syncthreads()

        def branch(n):
            return 1 if n <= 0 else branch(n - 1) ^ branch(n - 2) * 3

        def recursing(x, n):
            x[cp.idx] = branch(60 * n)

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for function in (looping, counting, spinning, meeting, recursing):
            launch = cp.kernel(function, tuning="always")[4, 32]
            launch(np.zeros(128, np.int32), 0)
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                launch(np.zeros(128, np.int32), 1)
            except KeyboardInterrupt:
                launch(np.zeros(128, np.int32), 0)
                print(function.__name__)
    """
    done = run_python(source, tmp_path, {"CUDAPY_DEVICE": "cpu"})
    assert done.stdout.split() == ["looping", "counting", "spinning", "meeting", "recursing"], done.stderr


def test_a_failure_stops_the_other_cores():
    @cp.kernel
    def fall(x):
        while cp.idx != 0 and x[0] == 0:
            pass
        x[cp.idx + 1] = 1

    with pytest.raises(IndexError):
        fall(1000)(np.zeros(1))


def test_inline_ptx_is_refused():
    @cp.kernel
    def native(x):
        cp.asm("membar.gl;")

    with pytest.raises(cp.CompileError, match="GPU"):
        native(1)(np.zeros(1))
