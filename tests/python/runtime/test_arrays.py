"""`CudaArray` and the creation functions, against NumPy."""

import copy
import dataclasses
import gc
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from support import assert_same_bits, run_python

import cudapy as cp

SCALARS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
PACKED = np.dtype([("tag", "u1"), ("value", "f8"), ("pair", "i2", (2,))])


class Point(NamedTuple):
    x: np.float32
    n: np.int64


@dataclasses.dataclass
class Particle:
    mass: np.float32
    count: np.int32


def cube(dtype=np.int32):
    return np.arange(4 * 5 * 6).reshape(4, 5, 6).astype(dtype)


def random_key(rng, shape):
    def part(extent):
        if rng.random() < 0.3:
            return int(rng.integers(-extent, extent))
        start, stop = (None if rng.random() < 0.5 else int(rng.integers(-8, 8)) for _ in range(2))
        return slice(start, stop, int(rng.choice([1, 1, 2, -1, -3])))

    key = [part(extent) for extent in shape[: rng.integers(len(shape) + 1)]]
    if rng.random() < 0.3:
        key.insert(rng.integers(len(key) + 1), None)
    return (*key, ...) if rng.random() < 0.3 else tuple(key)


@pytest.mark.parametrize("dtype", SCALARS)
def test_round_trip(dtype, device):
    array = cp.asarray(cube(dtype))
    assert (array.shape, array.strides, array.dtype, str(array.device)) == (
        (4, 5, 6),
        cube(dtype).strides,
        dtype,
        device,
    )
    assert_same_bits(array.numpy(), cube(dtype))


@pytest.mark.parametrize(
    "host",
    [
        np.array(7),
        np.zeros((0, 3)),
        cube().T,
        cube()[::-1, ::2, 1],
        cube(">i4"),
        np.broadcast_to(np.arange(3), (2, 3)),
        np.frombuffer(bytes(range(17)), "i4", offset=1),
        np.ones((1,) * 9),
    ],
    ids=["0-d", "empty", "fortran", "strided", "big-endian", "broadcast", "unaligned", "9-d"],
)
def test_any_host_layout(host):
    assert_same_bits(cp.asarray(host).numpy(), host.astype(host.dtype.newbyteorder("=")))


def test_host_data_is_copied_both_ways():
    host = np.zeros(3)
    array = cp.asarray(host)
    host[0] = 1
    np.asarray(array)[1] = 1
    assert array.tolist() == [0, 0, 0]


def test_asarray_shares_a_device_array_when_it_can():
    array = cp.zeros((2, 3))
    assert cp.asarray(array) is array
    assert cp.array(array).ptr != array.ptr
    assert cp.asarray(array, order="F").strides == (8, 16)
    for refused in (lambda: cp.asarray(array, "f4", copy=False), lambda: cp.asarray([1], copy=False)):
        with pytest.raises(ValueError, match="without a copy"):
            refused()


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1.5, 2], "f4"),
        ([1, 2], "i4"),
        ([1, 2**31], "i8"),
        ([2**63], "u8"),
        ([1e300], "f8"),
        ([float("inf")], "f4"),
        ([True], "?"),
        ([1j], "c8"),
        ([], "f4"),
        ([[1, 2], [3, 4]], "i4"),
        ([np.float64(1)], "f8"),
    ],
)
def test_a_list_is_narrow_unless_a_value_needs_more(data, dtype):
    array = cp.CudaArray(data)
    assert (array.dtype, array.toList()) == (dtype, data)


def test_the_names_of_2015():
    array = cp.CudaArray.allocate(3, cp.Int)
    assert (array.toList(), array.toHost(), array.length(), array.elemType()) == ([0] * 3, [0] * 3, 3, cp.Int)
    assert cp.CudaArray([[1.0], [2.0]]).elemType() == cp.Pointer(cp.Float)


@pytest.mark.parametrize(
    "make",
    [
        lambda xp: xp.zeros((2, 3)),
        lambda xp: xp.zeros((), bool),
        lambda xp: xp.ones((2, 3), np.int16, order="F"),
        lambda xp: xp.ones(3, complex),
        lambda xp: xp.full(4, 7),
        lambda xp: xp.full(4, 2.9, int),
        lambda xp: xp.full((2, 2), [1.5, -0.0]),
        lambda xp: xp.arange(5),
        lambda xp: xp.arange(1, 0, -0.3, np.float32),
        lambda xp: xp.linspace(0, 1, 7, endpoint=False),
        lambda xp: xp.zeros_like(xp.asarray(cube().T)),
        lambda xp: xp.ones_like([1, 2], dtype="f2"),
        lambda xp: xp.full_like(xp.asarray(cube()), 2.5, shape=(2,)),
        lambda xp: xp.asarray([[1, 2.5]]),
    ],
)
def test_creation(make):
    assert_same_bits(make(cp).numpy(), make(np))
    assert make(cp).strides == make(np).strides


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: cp.empty(-1), ValueError, "negative"),
        (lambda: cp.empty((2**40, 2**40)), ValueError, "too big"),
        (lambda: cp.empty(2**70), ValueError, "fit"),
        (lambda: cp.empty(2.5), TypeError, "integer"),
        (lambda: cp.empty(2, str), TypeError, "dtype"),
        (lambda: cp.empty(2, order="X"), ValueError, "order"),
        (lambda: cp.empty(2, device=2.5), TypeError, "device"),
        (lambda: cp.empty(2, stream="s"), TypeError, "stream"),
        (lambda: cp.empty(2**50, np.uint8), MemoryError, "1 PiB"),
        (lambda: cp.asarray(["a"]), TypeError, "numbers"),
        (lambda: cp.asarray(None), TypeError, "numbers"),
        (lambda: cp.CudaArray([2**64]), TypeError, "64 bits"),
        (lambda: cp.CudaArray([300], np.uint8), OverflowError, "300"),
    ],
)
def test_bad_creation(make, error, words):
    with pytest.raises(error, match=words):
        make()
    assert cp.ones(1).tolist() == [1]


def test_random_views_read_and_write_as_numpys_do():
    rng = np.random.default_rng(1)
    host, array = cube(), cp.asarray(cube())
    for _ in range(150):
        key = random_key(rng, host.shape)
        assert type(array[key]) is (cp.CudaArray if isinstance(host[key], np.ndarray) else np.int32)
        assert_same_bits(array[key], host[key])
        host[key] = array[key] = rng.integers(1000, size=host[key].shape[-1:])
        assert_same_bits(array, host)


def test_a_reshape_is_a_view_exactly_when_numpys_is():
    rng = np.random.default_rng(2)
    host, array = cube(), cp.asarray(cube())
    for _ in range(100):
        key = (*(part for part in random_key(rng, host.shape) if part is not ...), ...)
        size = host[key].size
        if size > 0:
            shape = (int(rng.choice([n for n in range(1, size + 1) if size % n == 0])), 1, -1)
            reshaped = array[key].reshape(shape)
            assert_same_bits(reshaped, host[key].reshape(shape))
            assert (reshaped.ptr == array[key].ptr) == np.shares_memory(host, host[key].reshape(shape))


@pytest.mark.parametrize(
    "operation",
    [
        lambda a: a.T,
        lambda a: a.transpose(1, -1, 0),
        lambda a: a.swapaxes(0, -1),
        lambda a: a[:1, :, 2:3].squeeze(),
        lambda a: a.reshape(6, 20, order="F"),
        lambda a: a[:, ::2].ravel(),
        lambda a: a.flatten("F"),
        lambda a: a.view(np.uint8),
        lambda a: a.T.copy(),
        lambda a: a[::-1].astype(np.float16),
        lambda a: a.astype(bool),
        lambda a: a.astype(np.complex64).real,
        lambda a: a.view(np.complex64).imag,
        lambda a: a.imag,
        lambda a: a.item(7),
        lambda a: (a.T.flags.f_contiguous, a.T.flags["C_CONTIGUOUS"]),
        lambda a: [row.tolist() for row in a[0]],
        lambda a: list(a[0, 0]),
        lambda a: (int(a[0, 0, 1:2][0]), float(a[0, 0, 1, ...]), bool(a[0, 0, :1])),
    ],
)
def test_methods(operation):
    assert_same_bits(operation(cp.asarray(cube())), operation(cube()))


@pytest.mark.parametrize(
    "key",
    [
        [3, 0],
        ([1, -1], slice(None), [0, 2]),
        (..., [[0], [4]]),
        cube() % 7 == 0,
        (0, cube()[0] > 99),
        [],
        True,
    ],
    ids=["rows", "apart", "nested", "mask", "nothing", "empty", "true"],
)
def test_indexing_by_arrays(key):
    host, array = cube()[::-1], cp.asarray(cube())[::-1]
    assert_same_bits(array[key], host[key])
    host[key] = array[key] = -np.arange(host[key].size).reshape(host[key].shape)
    assert_same_bits(array, host)


def test_indexing_by_device_arrays():
    array = cp.arange(5)
    assert array[cp.asarray([4, -5])].tolist() == [4, 0]
    array[cp.asarray([True, False, True, False, False])] = 9
    assert array.tolist() == [9, 1, 9, 3, 4]


@pytest.mark.parametrize("key", [4, (0, -6), (0, 0, 0, 0), (..., ...), 1.5, [4], np.ones(3, bool), "x"])
def test_a_bad_index(key):
    with pytest.raises(IndexError):
        cp.asarray(cube())[key]


def test_assignment_broadcasts_casts_and_overlaps():
    def assign(xp):
        a = xp.arange(12.0).reshape(3, 4)
        a[1:] = a[:-1]
        a[:, ::-1] = a
        a[0] = xp.arange(4, dtype="i1")
        a[2, :2] = np.array([[5, 6]])
        return a

    assert_same_bits(assign(cp), assign(np))


def test_a_bad_assignment():
    with pytest.raises(ValueError, match=r"\(2,\) into shape \(3,\)"):
        cp.zeros(3)[:] = [1, 2]
    for key in (0, [0]):
        with pytest.raises(ValueError, match="read-only"):
            cp.broadcast_to(cp.zeros(1), 3)[key] = 1


def test_a_view_keeps_the_memory_and_the_last_one_frees_it():
    gc.collect()
    before = cp.memory_info().used
    view = cp.arange(1000)[998:]
    cp.zeros(1000, int)
    assert (view.tolist(), cp.memory_info().used) == ([998, 999], before + 8000)
    del view
    assert cp.memory_info().used == before


def test_records():
    host = np.array([(1, 2.5, (3, 4)), (5, 6.5, (7, 8)), (9, 0.5, (1, 2))], PACKED)
    array = cp.asarray(host)
    array["value"][::2] = host["value"][::2] = -1
    for key in ("value", "pair", slice(None, None, -2), 1, [2, 0]):
        assert_same_bits(array[key], host[key])


def test_arrays_of_named_tuples_and_dataclasses():
    assert cp.CudaArray([Point(1.5, 2)]).tolist() == [(1.5, 2)]
    particles = cp.zeros(2, Particle)
    particles[1] = Particle(0.5, 3)
    assert particles.tolist() == [(0, 0), (0.5, 3)]
    assert pickle.loads(pickle.dumps(particles)).elemType() == particles.elemType()


def test_ragged_arrays():
    array = cp.CudaArray([[1, 2, 3], [], [4]])
    array[2][0] = 5
    array[0, 1:] = 0
    assert (array.toList(), array[-1, 0], array.elemType()) == ([[1, 0, 0], [], [5]], 5, cp.Pointer(cp.Int))
    for other in (array.copy(), pickle.loads(pickle.dumps(array))):
        assert other[::-1].tolist() == [[5], [], [1, 0, 0]]
    with pytest.raises(TypeError, match="ragged"):
        array.numpy()


@pytest.mark.parametrize(
    ("data", "dtype", "element"),
    [
        ([[1, 2], [3, 4]], cp.Pointer(cp.Double), cp.Pointer(cp.Double)),
        ([[[1], [2.5, 3]], [[4], []]], None, cp.Pointer(cp.Pointer(cp.Float))),
        ([[[1]], [[2], [3]]], cp.Double, cp.Pointer(cp.Pointer(cp.Double))),
        ([], cp.Pointer(cp.Int), cp.Pointer(cp.Int)),
    ],
)
def test_the_types_of_ragged_arrays(data, dtype, element):
    array = pickle.loads(pickle.dumps(cp.CudaArray(data, dtype)))
    assert (array.toList(), array.elemType()) == (data, element)
    with pytest.raises(TypeError, match="made from its rows"):
        cp.asarray(data, element)


def test_bfloat16_without_ml_dtypes(device, tmp_path):
    source = """
        import sys
        sys.modules["ml_dtypes"] = None
        import cudapy as cp
        x = cp.asarray([1 + 2**-8, 1 + 3 * 2**-8, float("nan"), 0], cp.bfloat16)
        x[3] = -2
        print(x.tolist(), x.astype("f4").tolist(), x[3], cp.asarray(x.numpy()).tolist(), sep="\\n")
    """
    process = run_python(source, tmp_path, {"CUDAPY_DEVICE": device})
    values = "[1.0, 1.015625, nan, -2.0]"
    assert process.stdout.splitlines() == [values, values, "-2.0", values], process.stderr


def test_copies_and_pickles(device):
    array = cp.asarray(cube())[:, ::-2]
    for other in (copy.copy(array), copy.deepcopy(array), pickle.loads(pickle.dumps(array))):
        assert (other.ptr != array.ptr, str(other.device)) == (True, device)
        assert_same_bits(other, array)


def test_a_pickle_of_another_format_is_refused():
    restore, (version, *contents) = cp.zeros(1).__reduce__()
    with pytest.raises(ValueError, match="format"):
        restore(version + 1, *contents)


def test_numbas_copies():
    array = cp.empty((2, 3), np.int32)
    array.copy_to_device(cube()[0, :2, ::2])
    target = np.zeros((4, 3), np.int32)
    array.copy_to_host(target[::2])
    assert target.tolist() == [[0, 2, 4], [0, 0, 0], [6, 8, 10], [0, 0, 0]]
    with pytest.raises(TypeError, match="float64"):
        array.copy_to_host(np.zeros((2, 3)))
    with pytest.raises(ValueError, match=r"\(3, 2\)"):
        array.copy_to_device(np.zeros((3, 2), np.int32))


def test_large_copies():
    host = np.random.default_rng(3).integers(0, 256, (5001, 4001), np.uint8)
    array = cp.asarray(host)
    assert np.array_equal(array.numpy(), host)
    assert np.array_equal(array[::-1, 1:].numpy(), host[::-1, 1:])


def test_text(device):
    assert repr(cp.arange(3, dtype="f4")) == f"CudaArray([0., 1., 2.], dtype=float32, device='{device}')"
    large = np.arange(6000).reshape(3, 40, 50)
    assert str(cp.asarray(large)) == str(large)
    assert "[[1, 2], [3]]" in repr(cp.CudaArray([[1, 2], [3]]))
