"""Numba's launches, streams, memory and errors. `runtime/fake_cuda/numba_names.py` has what needs a driver."""

import asyncio
import enum
import pickle
import shutil

import numpy as np
import pytest
from support import ptxas

import cudapy as cp
from cudapy import cuda


@cuda.jit
def increment(x):
    x[cuda.grid(1)] += 1


def test_debug_raises_at_the_launch():
    @cuda.jit(debug=True, opt=False)
    def check(x):
        assert x[0] == 0, "not zero"

    x, zero = cuda.to_device([1]), cuda.to_device([0])
    for launch in (
        check[1, 1],
        check.forall(1),
        check[1, 1, cuda.stream()],
        pickle.loads(pickle.dumps(check[1, 1])),
    ):
        launch(zero)
        with pytest.raises(AssertionError, match="not zero"):
            launch(x)
    with cp.capture():
        check[1, 1](x)


def test_a_launch_travels_with_its_geometry():
    x = np.zeros(8)
    for launch in (increment[2, 3], increment.forall(2), increment[1, 1, cuda.default_stream()]):
        pickle.loads(pickle.dumps(launch))(x)
    assert x.tolist() == [3, 2, 1, 1, 1, 1, 0, 0]
    with pytest.raises(TypeError, match="cannot pickle a cudapy Stream"):
        pickle.dumps(increment[1, 1, cuda.stream()])


def test_a_device_signature_truncates():
    halve = cuda.jit("int32(int32)", device=True)(lambda n: n // 2)

    @cuda.jit
    def apply(x):
        x[0] = halve(x[0])

    x = np.array([-4.9])
    apply[1, 1](x)
    assert x[0] == -2


def test_a_function_that_is_passed_keeps_its_signature_and_rules():
    @cp.kernel
    def apply(function, x, out):
        out[0] = function(x)

    out = np.zeros(1)
    apply(1)(cuda.jit("int32(int32)", device=True)(lambda n: n), 2.5, out)
    assert out[0] == 2
    apply(1)(cuda.jit(lambda x: 0.1 * x, device=True), np.float32(3), out)
    assert out[0] == 0.1 * 3


def test_callbacks_and_futures_follow_the_work():
    stream, x, seen = cuda.stream(), cuda.managed_array(1), []
    x[0] = 0
    increment[1, 1, stream](x)
    stream.add_callback(lambda *given: seen.append((*given, x[0])), "argument")
    assert seen == [(stream, 0, "argument", 1)]

    async def launch(threads):
        increment[1, threads, stream](cuda.device_array(1))
        return await stream.async_done()

    assert asyncio.run(launch(1)) is stream
    with pytest.raises(IndexError):
        asyncio.run(launch(2))


@pytest.mark.parametrize("make", [cuda.managed_array, cuda.mapped_array])
def test_managed_and_mapped_arrays_are_device_memory(make):
    x = make((2, 3), np.int32, order="F")
    x[:] = 0
    copy = x + 0
    with cp.capture() as graph:
        increment[1, 2](x[1, ::-2])
    graph.launch()
    graph.launch()
    cp.synchronize()
    increment[1, 3](copy[0])
    assert (x.tolist(), copy.tolist(), x.flags.f_contiguous) == (
        [[0] * 3, [2, 0, 2]],
        [[1] * 3, [0] * 3],
        True,
    )
    assert (x.sum(), np.isscalar(x.sum()), len(make(0))) == (4, True, 0)
    assert cuda.to_device(x).ptr != cuda.as_cuda_array(x).ptr


def test_mapping_an_array():
    host = np.zeros(2)
    with cuda.mapped(host) as mapped:
        increment[1, 2](mapped)
        assert cuda.as_cuda_array(mapped).copy_to_host().tolist() == [1, 1]
    increment[1, 1](mapped)
    assert host.tolist() == [2, 1]


def test_driver_errors_cover_launches_and_allocations():
    error = cuda.cudadrv.driver.CudaAPIError
    with pytest.raises(error, match="limit") as caught:
        increment[1, 2048](np.zeros(1))
    assert (isinstance(caught.value, ValueError), caught.value.code) == (True, 1)
    with pytest.raises(error, match="out of memory") as caught:
        cuda.device_array(1 << 50)
    assert (isinstance(caught.value, MemoryError), caught.value.code) == (True, 2)
    cuda.cudadrv.devices.get_context().deallocations.clear()


def test_members_of_arrays():
    x = cuda.to_device(np.arange(5, dtype="i4"))
    assert isinstance(x, cuda.cudadrv.devicearray.DeviceNDArray)
    assert (x.alloc_size, x.device_ctypes_pointer.value, x.stream) == (20, x.ptr, 0)
    assert [part.tolist() for part in x.split(2)] == [[0, 1], [2, 3], [4]]
    assert cuda.DeviceNDArray((2,), (8,), "i4", gpu_data=x[1:].gpu_data).tolist() == [1, 3]
    with pytest.raises(ValueError, match="more than these 20"):
        cuda.DeviceNDArray((3,), (8,), "i8", gpu_data=x.gpu_data)


@pytest.mark.once
@pytest.mark.skipif(ptxas.find() is None, reason="needs ptxas")
def test_what_the_assembler_says():
    @cuda.jit
    def reverse(x):
        tile = cuda.shared.array(100, np.float32)
        tile[cuda.threadIdx.x] = x[cuda.threadIdx.x]
        cuda.syncthreads()
        x[cuda.threadIdx.x] = tile[99 - cuda.threadIdx.x]

    special = reverse.specialize(np.zeros(100, "f4"))
    assert 400 <= special.get_shared_mem_per_block() < 512
    assert list(reverse.get_regs_per_thread().values()) == [special.get_regs_per_thread()]
    assert (4 <= special.get_regs_per_thread() <= 64, special.get_max_threads_per_block()) == (True, 1024)
    if shutil.which("nvdisasm"):
        assert "BAR.SYNC" in reverse.inspect_sass((cp.float32[:],))


def test_overloads_of_a_kernel():
    @cuda.jit
    def meet(x):
        cuda.cg.this_grid().sync()

    kinds = (cp.float32[::1],)
    assert (meet.overloads[kinds].cooperative, increment.overloads[kinds].cooperative) == (True, False)
    assert ".target sm_80" in increment.overloads[kinds].inspect_asm((8, 0))


def test_forms_that_numba_compiles():
    Colour = enum.IntEnum("Colour", "red green")

    @cuda.jit
    def pick(x, position, out):
        out[0] = x[position] + Colour["green"]

    @cuda.jit
    def order(z, w, out):
        i = cuda.grid(1)
        out[:, i] = np.less(z[i], w), np.less_equal(z[i], w), np.greater(z[i], w), np.greater_equal(z[i], w)

    out = np.zeros(1)
    pick[1, 1, cuda.per_thread_default_stream()](np.array([10, 20]), np.array(-1), out)
    assert out[0] == 22
    z, out = np.array([1 + 9j, 2 + 1j, 2 + 2j, 2 + 3j, complex(1, np.nan)]), np.zeros((4, 5), bool)
    order[1, 5](z, 2 + 2j, out)
    with np.errstate(invalid="ignore"):
        assert (out == [z < 2 + 2j, z <= 2 + 2j, z > 2 + 2j, z >= 2 + 2j]).all()


def test_listings_of_a_kernel_that_takes_a_dtype_or_a_function():
    @cuda.jit
    def convert(x, how):
        x[0] = how(x[0])

    convert[1, 1](np.ones(1), np.float32)
    assert convert.signatures == [(cp.float64[:], cp.typeof(np.float32))]
    assert "f32" in convert.inspect_asm()[convert.signatures[0]]
    convert[1, 1](np.ones(1), lambda x: x)
    with pytest.raises(TypeError, match="arguments themselves"):
        convert.inspect_asm()


@pytest.mark.filterwarnings("ignore:no GPU is available")
def test_ufuncs_for_cuda_narrow_what_numbas_do():
    from cudapy import numba

    @numba.guvectorize(["void(f4[:], i4, f4[:])"], "(n),()->()", target="cuda")
    def pick(x, at, out):
        out[0] = x[at]

    shift = numba.vectorize(["f4(f4, f4)"], target="cuda")(lambda x, by: x - by)
    x = np.float32([1, 2])
    assert shift(x, np.float64(1)).tolist() == [0, 1]
    assert pick(np.array([0.5, 0.1]), np.int64(1)) == np.float32(0.1)
    for refused in (
        lambda: shift(x, np.ones(2)),
        lambda: pick(x, 1.0),
        lambda: pick(cuda.to_device([1.0]), 0),
    ):
        with pytest.raises(TypeError, match="no signature"):
            refused()


def test_a_thread_name_prints_as_a_tuple(capfd):
    cuda.jit(lambda: print(cuda.blockDim, cuda.threadIdx))[1, 1]()
    cuda.synchronize()
    assert capfd.readouterr().out == "(1, 1, 1) (0, 0, 0)\n"


@pytest.mark.once
def test_launch_bounds_cap_the_registers():
    def ptx(bounds):
        return cuda.jit(launch_bounds=bounds)(increment.py_func).ptx(cp.float32[:])

    assert (".maxnreg 80" in ptx((250, 3)), ".maxnreg" in ptx(256)) == (True, False)
    for options in ({"launch_bounds": (1, 2, 3, 4)}, {"launch_bounds": 0}, {"shared_memory_carveout": 101}):
        with pytest.raises(ValueError, match="launch bounds|carveout"):
            cuda.jit(**options)
