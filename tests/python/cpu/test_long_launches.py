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
        import math
        import signal
        import numpy as np
        import cudapy as cp
        from cudapy import cuda

        def looping(x, n):
            while n:
                pass

        def counting(x, n):
            for k in range(n * 2_000_000_000):
                x[cp.idx] = math.lgamma(x[cp.idx] % 7 + k)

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
            for tuning in ("never", "always"):
                launch = cp.kernel(function, tuning=tuning)[4, 32]
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.15)
                    launch(np.zeros(128, np.int32), 1)
                except KeyboardInterrupt:
                    launch(np.zeros(128, np.int32), 0)
                    print("stopped")
    """
    done = run_python(source, tmp_path, {"CUDAPY_DEVICE": "cpu"})
    assert done.stdout.split() == ["stopped"] * 10, done.stderr


def test_ctrl_c_ends_host_code_grid_syncs_and_the_sanitizer(tmp_path):
    source = """
        import signal
        import numpy as np
        import cudapy as cp

        @cp.jit
        def serial(x, n):
            while n:
                x[0] += 1

        @cp.jit
        def parallel(x, n):
            for i in cp.prange(len(x)):
                while n:
                    x[i] += 1

        @cp.kernel
        def meeting(x, n):
            while n:
                cp.cuda.cg.this_grid().sync()

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for call in (serial, parallel, meeting[8, 32]):
            for checked in (False, True):
                with cp.sanitize(checked):
                    try:
                        signal.setitimer(signal.ITIMER_REAL, 0.15)
                        call(np.zeros(10_000), 1)
                    except KeyboardInterrupt:
                        call(np.zeros(10_000), 0)
                        print("stopped")
    """
    done = run_python(source, tmp_path, {"CUDAPY_DEVICE": "cpu"})
    assert done.stdout.split() == ["stopped"] * 6, done.stderr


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


@pytest.mark.parametrize("step", [1, 7, 65_536, 100_001])
def test_long_loops_lose_no_iteration_at_their_checkpoints(step):
    @cp.kernel(tuning="never")
    def total(start, stop, step, out):
        acc = 0
        for k in range(start, stop, step):
            acc += k * k % 11
        out[0] = acc

    out = np.zeros(1, np.int64)
    for start, stop in [(-5, 3 * 65_536 - 5), (0, 65_537), (2**63 - 200_000, 2**63 - 1)]:
        total(1)(start, stop, step, out)
        k = np.array(range(start, stop, step))
        assert out[0] == (k * k % 11).sum()


@pytest.mark.parametrize("tuning", ["never", "always"])
def test_a_long_kernel_with_a_barrier(tuning, monkeypatch):
    steps = [f"v = (v * 31 + x[t]) % {1009 + n}" for n in range(320)]
    body = ["t = threadIdx.x", "v = t", *steps, "cuda.syncthreads()", "x[31 - t] = v"]
    monkeypatch.setenv("CUDAPY_TUNING", tuning)
    kernel = cp.compile_source("\n    ".join(["from cudapy import cuda\ndef k(x):", *body]), "k")
    x = np.arange(32)
    expected = x
    for n in range(320):
        expected = (expected * 31 + x) % (1009 + n)
    kernel[1, 32](x)
    np.testing.assert_array_equal(x, expected[::-1])
