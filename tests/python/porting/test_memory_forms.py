"""Numba's pointers, hints and alignments, and records that hold text."""

import collections
import functools

import numpy as np
import pytest

import cudapy as cp
from cudapy import cuda, float32, int32, uint8, void
from cudapy.numba import carray, farray, types


@pytest.mark.parametrize("as_text", [False, True])
def test_a_pointer_is_an_address_or_an_array(as_text):
    pointer = types.CPointer(float32)

    @cuda.jit(
        "void(CPointer(f4), f4, CPointer(f4), i4)" if as_text else void(pointer, float32, pointer, int32)
    )
    def axpy(y, a, x, n):
        if (i := cuda.grid(1)) < n:
            y[i] += a * x[i]

    x, y = cuda.to_device(np.arange(5, dtype=np.float32)), cuda.to_device(np.ones(5, np.float32))
    axpy[1, 8](y.ptr, 2, x.ptr, 4)
    axpy[1, 8](y, 1, int(y.gpu_data.device_pointer), 2)
    cuda.synchronize()
    assert y.tolist() == [2, 6, 5, 7, 1]
    with pytest.raises(cp.CompileError, match="whose dtype is the one declared"):
        axpy[1, 8](np.ones(5), 2, x, 4)


def test_pointers_in_several_signatures():
    @cuda.jit([void(types.CPointer(kind)) for kind in (int32, float32)])
    def halve(x):
        x[0] = x[0] * 0.5

    x, y = np.array([3], np.int32), np.array([3], np.float32)
    halve[1, 1](x)
    halve.configure(1, 1)(y)
    assert (x[0], y[0]) == (1, 1.5)
    assert isinstance(halve, cuda.dispatcher.CUDADispatcher)
    assert list(halve.overloads) == list(halve.inspect_asm()) == [(int32[:],), (float32[:],)]


def walk(a, out):
    for index, value in np.ndenumerate(a.T):
        if index[0] in {0, 2} and value.item() not in {2}:
            out.flat[a.shape[1] * index[1] + index[0]] = value + sum(a.flat) + a.flat[-1]


def test_flat_and_its_kin():
    a, expected = np.arange(6.0).reshape(2, 3), np.zeros((3, 2))
    walk(a, expected)
    for run in (cuda.jit(walk)[1, 1], cp.jit(walk)):
        out = np.zeros((3, 2))
        run(a, out)
        assert out.tolist() == expected.tolist()
        with pytest.raises(ValueError, match="strides|contiguous"):
            run(a, np.zeros((2, 3)).T)


def test_an_installed_numbas_helpers_and_types():
    numba = pytest.importorskip("numba")
    from numba.cpython.unsafe.tuple import tuple_setitem
    from numba.np.unsafe.ndarray import to_fixed_tuple

    pair = collections.namedtuple("Pair", "axis value")(1, 2.5)

    def place(shape, memory, pair, scale):
        grid = numba.carray(memory, to_fixed_tuple(shape, numba.literally(2)))
        for index in numba.pndindex(grid.shape):
            grid[tuple_setitem(index, pair.axis, 0)] += pair.value * (1 if scale is None else scale)

    signature = (numba.int64[:], numba.float64[:], numba.typeof(pair), numba.types.Optional(numba.float64))
    kernel, memory = cuda.jit(signature)(place), np.zeros(6)
    for scale in (None, 3.0):
        kernel[1, 1](np.array([2, 3]), memory, pair, scale)
    assert memory.tolist() == [30, 0, 0, 30, 0, 0]


def test_arrays_over_pointers():
    @cuda.jit
    def transpose(x, out):
        x[0] = 9
        farray(out, (2, 3))[:] = carray(x.ctypes.data, (2, 3), x.dtype)

    x, out = np.arange(6), np.zeros(6, np.int64)
    transpose[1, 1](x, out)
    assert out.tolist() == [9, 3, 1, 4, 2, 5]


@pytest.mark.parametrize("meets", [False, True])
def test_alignment(meets):
    @cuda.jit
    def addresses(out):
        arrays = (
            cuda.local.array(3, uint8),
            cuda.local.array(3, uint8, alignment=256),
            cuda.shared.array(3, uint8),
            cuda.shared.array(3, uint8, alignment=256),
            cuda.shared.array(0, uint8, alignment=256),
        )
        if meets:
            cuda.syncthreads()
        out[cuda.grid(1)] = tuple(each.ctypes.data for each in arrays)

    out = np.zeros((40, 5), np.int64)
    addresses[2, 20, 0, 8](out)
    assert not (out[:, [1, 3, 4]] % 256).any()
    with pytest.raises(cp.CompileError, match="power of 2"):
        cuda.jit(lambda: cuda.local.array(3, uint8, alignment=24).fill(0))[1, 1]()


def test_hints_change_no_value():
    @cuda.jit
    def gather(x, out):
        i = cuda.grid(1)
        loaded = cuda.ldca(x, (i, 0)) + cuda.ldcs(x, (i, 1)) + cuda.ldlu(x[i], 2)
        cuda.stcs(out, i, loaded)
        cuda.stwt(out, i, cuda.ldcv(out, i) - cuda.ldcg(x, (i, 3)))

    x, out = np.arange(12.0).reshape(3, 4), np.zeros(3)
    gather[1, 3](x, out)
    assert out.tolist() == (x @ [1, 1, 1, -1]).tolist()
    with pytest.raises(cp.CompileError, match="an index for each axis"):
        cuda.jit(lambda x: cuda.stwb(x, 0, 1))[1, 1](x)


@pytest.mark.parametrize("kind", ["U4", "S4"])
def test_records_with_text(kind):
    def relabel(stars, i):
        star = stars[i]
        if star["name"] == "Vega" or star["name"] == stars[0]["alias"]:
            star["mass"] *= 2
            star["name"] = star["alias"]
        elif star["name"] != "Sol":
            star["name"] = "unknown"

    rows = [("Vega", 2, "Sun"), ("Sun", 1, "Helios"), ("Sol", 3, ""), ("Solo", 4, "")]
    stars = np.array(rows, [("name", kind), ("mass", "f4"), ("alias", f"{kind[0]}6")])
    expected = np.array(rows, [("name", "U4"), ("mass", "f4"), ("alias", "U6")])
    for i in range(4):
        relabel(expected, i)
    held = cuda.to_device(stars)
    cuda.jit(lambda stars: relabel(stars, cuda.grid(1)))[1, 4](held)
    assert held.dtype == stars.dtype
    assert held.copy_to_host().tolist() == expected.astype(stars.dtype).tolist()


@pytest.mark.parametrize(("kind", "word"), [("U3", "née"), ("S3", b"\xffab")])
def test_arrays_of_text(kind, word, monkeypatch):
    monkeypatch.setattr(cp._interchange, "numba_is_replaced", True)

    @cuda.jit
    def mark(names, found):
        i = cuda.grid(1)
        found[i] = names[i] == "ab"
        if i == 0:
            names[i] = "née" if kind == "U3" else b"\xffab"

    names, found = cuda.to_device(np.array(["x", "ab", "abc"], kind)), np.zeros(3, bool)
    mark[1, 3](names, found)
    names[2] = "q"
    np.testing.assert_array_equal(names.copy_to_host(), np.array([word, "ab", "q"], kind), strict=True)
    assert found.tolist() == [False, True, False]


def test_a_record_on_the_device():
    dtype = np.dtype([("count", "i4"), ("grid", "f4", (2, 2))])
    host, record = np.zeros(2, dtype), cuda.devicearray.DeviceRecord(dtype)
    host[0] = 7, [[1, 2], [3, 4]]
    record.copy_to_device(host[0])
    record[()]["grid"][1, :] = 9
    record.copy_to_host(host[1])
    assert isinstance(record, cuda.devicearray.DeviceRecord)
    assert (host[1]["count"], host[1]["grid"].tolist()) == (7, [[1, 2], [9, 9]])
    with pytest.raises(ValueError, match="read-only"):
        record[()]["grid"][0][0] = 5


def test_untyped_memory():
    driver, context = cuda.cudadrv.driver, cuda.current_context()
    first, second = context.memalloc(24), context.memallocmanaged(24)
    columns, back = np.arange(6, dtype="i4").reshape(2, 3).T, np.zeros(6, "i4")
    driver.host_to_device(first, columns, 24)
    driver.device_memset(first, 0xFF, 4)
    driver.device_to_device(second, first, 24)
    driver.device_to_host(back, second, 20)
    assert back.tolist() == [-1, 1, 2, 3, 4, 0]
    assert cuda.DeviceNDArray(2, 20, "i4", gpu_data=first).tolist() == [-1, 5]
    with pytest.raises(ValueError, match="more than these 24"):
        driver.device_memset(first, 0, 25)


@pytest.fixture
def with_addresses(monkeypatch):
    """On the CPU, an array has an address only where that stands in for a GPU."""
    monkeypatch.setattr(cp._interchange, "numba_is_replaced", True)
    if not (cp.current_device().is_gpu or cp._interchange.cpu_stands_in()):
        pytest.skip("the CPU does not stand in for a GPU that is present")


def test_a_memory_pointer_lends_an_address(with_addresses):
    x = cuda.to_device(np.arange(4.0))
    pointer = cuda.MemoryPointer(cuda.current_context(), x[1:].device_ctypes_pointer, 16, owner=x)
    cuda.DeviceNDArray((2,), (8,), "f8", gpu_data=pointer)[:] = 9
    assert x.tolist() == [0, 9, 9, 3]


def test_a_plug_in_allocates_and_is_told_when_to_free(with_addresses, monkeypatch):
    class Pool(cuda.HostOnlyCUDAMemoryManager):
        interface_version = 1

        def initialize(self):
            pass

        def memalloc(self, size):
            block = cp.empty(size, np.uint8)
            self.allocations[block.ptr] = block
            free = functools.partial(self.allocations.pop, block.ptr)
            return cuda.MemoryPointer(self.context, block.ptr, size, finalizer=free)

    context = cuda.current_context()
    monkeypatch.setattr(context, "memory_manager", context)
    monkeypatch.setattr(cuda.memory, "allocate_elsewhere", None)
    cuda.set_memory_manager(Pool)
    host = np.arange(6.0).reshape(2, 3).T
    x = cuda.to_device(host)
    held, column = context.memory_manager.allocations, x[:, 1]
    assert ([(at, block.size) for at, block in held.items()], x.strides) == ([(x.ptr, 48)], host.strides)
    del x
    assert (column.tolist(), len(held)) == ([3, 4, 5], 1)
    del column
    cuda.synchronize()
    assert not held
