"""Several GPUs, their memory, launches and the driver's errors."""

import ctypes
import sys

import fake_driver as fake
import numpy as np
import pytest
from common import clear

import cudapy as cp
from cudapy import cuda


def test_tiles_that_this_gpu_has_no_room_for():
    @cp.kernel
    def square(x):
        t = cp.block.tile(x, (64, 512))
        x[:, :64] = t @ t.T

    with cp.on(1), pytest.raises(cp.CompileError, match="139264 bytes of shared.* limit of 102400 bytes"):
        square[1, 256](cp.empty((64, 512), np.float32))


def test_a_product_without_cupy_is_a_launch(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    a, before = cp.empty((300, 300), np.float32), fake.calls("cuLaunchKernel")
    assert (a @ a).device == "cuda:0"
    assert fake.calls("cuLaunchKernel") == before + 1


def launches_of(function, *arguments):
    with fake.launches() as seen:
        function(*arguments)
    return len(seen)


def test_a_product_and_reduced_rows_are_one_kernel_with_what_follows():
    def softmax(x):
        e = np.exp(x - x.max(1, keepdims=True))
        return e / e.sum(1, keepdims=True)

    a = cp.empty((300, 300), np.float32)
    assert launches_of(cp.jit(lambda x, w: np.tanh(x @ w + w[0])), a, a) == 1
    assert launches_of(cp.jit(softmax), a) == 1


def test_a_reduction_in_a_loop_takes_in_the_stores_before_it():
    @cp.jit
    def descend(x, r, steps):
        for _ in range(steps):
            x = x + r
            r = r / (r * r).sum() - x
            size = (r * r).sum()
        return x * size

    x = cp.empty(1 << 16, np.float32)
    assert launches_of(descend, x, x, 5) - launches_of(descend, x, x, 4) == 2


def test_the_gpus_come_before_the_cpu():
    assert list(map(str, cp.devices())) == ["cuda:0", "cuda:1", "cpu"]
    assert cp.current_device() == "cuda:0"
    assert cp.Device(1).properties.compute_capability == (8, 0)
    with pytest.raises(cp.DeviceError, match="no cuda:2.*2 GPUs"):
        cp.Device("cuda:2")


def test_a_launch_runs_where_its_arrays_are():
    arrays = [cp.zeros(64, device=name) for name in ("cuda:1", "cuda:0")]
    with fake.launches(ctypes.c_void_p) as seen:
        for array in arrays:
            clear(64)(array)
    assert [(launch.gpu, launch.values) for launch in seen] == [(1, [arrays[0].ptr]), (0, [arrays[1].ptr])]


def test_another_librarys_current_gpu_is_left_alone():
    cp.zeros(1)
    before = fake.current_context()
    clear(4)(cp.zeros(4, device="cuda:1"))
    assert fake.current_context() == before


def test_arrays_and_streams_of_two_gpus_do_not_mix():
    @cp.kernel
    def move(x, y):
        x[0] = y[0]

    with pytest.raises(ValueError, match="two devices"):
        move(1)(cp.zeros(1), cp.zeros(1, device="cuda:1"))
    with pytest.raises(ValueError, match="stream"):
        clear(1, stream=cp.Stream("cuda:1"))(cp.zeros(1))


def test_a_copy_between_gpus():
    moved = cp.arange(5).to_device("cuda:1")
    assert (moved.device, moved.tolist()) == ("cuda:1", [0, 1, 2, 3, 4])
    assert cp.asarray(fake.ForeignArray(moved)).device == "cuda:1"


@pytest.mark.parametrize("size", [1, 4 << 20, (9 << 20) + 123])
def test_pageable_memory_survives_a_round_trip(size):
    host = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    assert np.array_equal(cp.asarray(host).numpy(), host)


def test_a_failed_staged_copy_is_reported():
    with fake.failing("cuMemcpyHtoDAsync_v2", 999), pytest.raises(cp.DeviceError, match="FAKE_ERROR_999"):
        cp.asarray(np.zeros(8 << 20, np.uint8))
    assert not cp.asarray(np.zeros(8 << 20, np.uint8)).numpy().any()


def test_a_repeated_launch_makes_two_driver_calls():
    x = cp.zeros(64)
    for _ in range(200):
        clear(64)(x)
    before = fake.total_calls()
    clear(64)(x)
    assert fake.total_calls() - before == 2


def test_a_repeated_allocation_makes_none():
    cp.empty(1000)
    before = fake.total_calls()
    cp.empty(1000)
    assert fake.total_calls() == before


def test_running_out_of_memory_gives_back_what_is_pooled():
    cp.Device().trim_memory()
    free = cp.memory_info().free // 512 * 512
    cp.empty(1 << 20, np.uint8)
    assert cp.memory_info().free < free
    whole = cp.empty(free, np.uint8)
    with pytest.raises(MemoryError, match="cuda:0.*1 MiB"):
        cp.empty(1 << 20, np.uint8)
    del whole
    assert cp.ones(3, np.float32).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("name", "code", "error", "words"),
    [
        ("cuLaunchKernel", 700, cp.DeviceError, "launch kernel 'clear'.*restarts"),
        ("cuLaunchKernel", 702, cp.DeviceError, "restarts.*watchdog"),
        *(("cuLaunchKernel", code, cp.DeviceError, "restarts") for code in (226, 721, 810, 911)),
        ("cuLaunchKernel", 2, MemoryError, "launch kernel 'clear'"),
        ("cuStreamQuery", 719, cp.DeviceError, "FAKE_ERROR_719"),
        ("cuCtxSynchronize", 999, cp.DeviceError, "a planted failure"),
        ("cuMemsetD8Async", 1, cp.DeviceError, "fill GPU memory"),
    ],
)
def test_a_driver_error_says_what_failed(name, code, error, words):
    with fake.failing(name, code), pytest.raises(error, match=words):
        clear(4)(cp.zeros(4))
        cp.synchronize()
    clear(4)(cp.zeros(4))


def test_refused_ptx_names_the_kernel_and_can_be_tried_again():
    @cp.kernel
    def fresh(x):
        x[0] = 5

    refusal = pytest.raises(cp.DeviceError, match="refused the PTX of kernel 'fresh'")
    with fake.failing("cuModuleLoadData", 222), fake.failing("cuModuleLoadDataEx", 222), refusal:
        fresh(1)(cp.zeros(1))
    fresh(1)(cp.zeros(1))


def test_a_cooperative_grid_that_does_not_fit_names_the_limit():
    @cp.kernel
    def meet(x):
        cuda.cg.this_grid().sync()

    with fake.failing("cuLaunchCooperativeKernel", 720), pytest.raises(ValueError, match="100 blocks.* 8"):
        meet[100, 32](cp.zeros(1))


def test_recursion_reserves_its_stack():
    def depth(n):
        return 0 if n == 0 else 1 + 2 * depth(n - 1)

    def body(x):
        x[0] = depth(x[0])

    before = fake.calls("cuCtxSetLimit")
    cp.kernel(body)(1)(cp.zeros(1, int))
    assert fake.calls("cuCtxSetLimit") == before + 1
    with pytest.raises(MemoryError, match="max_depth"):
        cp.kernel(max_depth=10000)(body)(1)(cp.zeros(1, int))


def test_a_capture_never_raises_the_stack_limit():
    def depth(n):
        return 0 if n == 0 else 1 + 2 * depth(n - 1)

    @cp.kernel
    def recurse(x):
        x[0] = depth(x[0])

    x, stream, before = cp.zeros(1, int), fake.foreign_stream(), fake.calls("cuCtxSetLimit")
    with fake.foreign_capture(stream), pytest.raises(ValueError, match="once before the capture"):
        recurse(1, stream=stream)(x)
    with cp.capture():
        recurse(1)(x)
        assert fake.calls("cuCtxSetLimit") == before
    assert fake.calls("cuCtxSetLimit") == before + 1


def test_shared_bytes_in_the_place_of_the_stream():
    with pytest.raises(TypeError, match="shared bytes come fourth"):
        clear[1, 4, 1024](cp.zeros(4))


@cp.kernel
def shift(source, target):
    target[cp.idx] = source[cp.idx]


@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
def test_a_host_array_comes_back_as_it_went(dtype):
    """The fake GPU runs no kernel, so this checks the copies alone."""
    whole = np.arange(24).astype(dtype)
    for source, target in [(whole[:9], whole[5:]), (whole[:3], whole[4:]), (whole, whole)]:
        shift(3)(source, target)
    assert whole.tolist() == list(range(24))


def test_the_sanitizer_mirrors_overlapping_device_arrays():
    @cp.kernel
    def smear(source, target):
        for i in range(len(target)):
            target[i] = source[i]

    whole = cp.asarray(np.arange(6) + 1)
    with cp.sanitize():
        smear(1)(whole[:4], whole[1:5])
    assert whole.tolist() == [1, 1, 1, 1, 1, 6]


def test_an_adjoint_counts_its_records_once_for_each_length():
    @cp.kernel
    def chain(x, count):
        for j in range(1, count):
            x[cp.idx, j] *= x[cp.idx, j - 1]

    def run(x):
        chain(3)(x, 5)
        return x

    x = cp.zeros((3, 5))
    pull = cp.vjp(run, x)[1]

    def kernels_launched():
        with fake.launches() as seen:
            pull(x)
        return len(seen)

    assert kernels_launched() - 1 == kernels_launched() == kernels_launched()
