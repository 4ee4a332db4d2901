"""Nothing that goes into an array, or comes out of one, is lost or made up."""

import copy
import pickle
from typing import NamedTuple

import numpy as np
import pytest

import cudapy as cp


@pytest.mark.parametrize(
    ("items", "dtype"),
    [
        ([0.1, 3.0, float("nan"), float("inf")], np.float32),
        ([16_777_217.0], np.float64),
        ([0.5, 16_777_217], np.float64),
        ([1e-60], np.float64),
        ([1e60], np.float64),
        ([0.1j], np.complex64),
        ([1 + 1e-60j], np.complex128),
        ([2**31], np.int64),
    ],
)
def test_python_numbers_are_narrowed_only_where_they_survive(items, dtype):
    assert cp.CudaArray(items).dtype == dtype


@pytest.mark.parametrize("make", [cp.CudaArray, cp.asarray, cp.sort])
def test_a_list_that_holds_itself(make):
    items = []
    items += [items, items]
    with pytest.raises(ValueError, match="holds itself"):
        make(items)


def test_a_fraction_does_not_fit_an_integer_field():
    class Sample(NamedTuple):
        count: cp.int32

    with pytest.raises(TypeError, match="fraction of 2.5"):
        cp.asarray([Sample(2.5)])


def test_one_record_is_a_reference():
    host = np.zeros(2, [("x", "f8"), ("inner", [("y", "i4")]), ("row", "f4", 2)])
    a = cp.asarray(host)
    for array in (a, host):
        record = array[0]
        record["x"] += 5
        record["x"] += 1
        array[1]["inner"]["y"] = 7
        for each in array:
            each[2] = (1, 2)
        array[0]["row"][0] = 3
    assert a.numpy().tobytes() == host.tobytes()
    assert a[1] == host[1] == pickle.loads(pickle.dumps(a[1])) == copy.copy(a[1])
    with pytest.raises(ValueError, match="read-only"):
        a[0]["row"][:1][0] = 4


def test_a_total_is_a_value_and_a_cell_is_not():
    a = cp.asarray([1.0, 2.0])
    for total in (a.sum(), a.max() + 1, a.mean() * 2):
        earlier = total
        total += 1
        assert (float(earlier), float(total)) == (3, 4)
    cell = a[0, ...]
    cell += 1
    assert a.tolist() == [2, 2]


def test_the_last_of_repeated_positions_wins():
    positions, host = np.arange(200_000) % 4, np.zeros((4, 3), np.uint8)
    values = np.random.default_rng(0).integers(0, 256, (len(positions), 3), np.uint8)
    a = cp.asarray(host)
    a[cp.asarray(positions)], host[positions] = cp.asarray(values), values
    assert a.tolist() == host.tolist()


def test_sizes_never_wrap():
    @cp.kernel
    def poke(a, rows, columns):
        a.reshape(rows, columns)[1, 0] = 1

    for call in (
        lambda: cp.broadcast_to(cp.ones(1), (2**32, 2**31)),
        lambda: cp.zeros(0).reshape(0, 2**40, 2**40),
        lambda: cp.zeros((2**32, 2**32)),
        lambda: poke(1)(np.zeros(8), 2**61 + 1, 8),
        lambda: cp.jit(lambda a, n: a[:0].reshape(n, n).size)(np.zeros(8), 2**32),
    ):
        with pytest.raises(ValueError, match="too big|cannot reshape"):
            call()


def test_outputs_that_are_not_passed_start_as_zeros():
    @cp.guvectorize(["void(f8[:], f8[:])"], "(n)->()")
    def row_sum(row, out):
        for value in row:
            out[0] += value

    rows, mask = cp.ones((50, 3)), cp.arange(50) < 0
    for _ in range(2):
        cp.full(50, 7.0)
        assert row_sum(rows).tolist() == [3] * 50
        assert np.negative(rows[:, 0], where=mask, out=None).tolist() == [0] * 50


def test_each_replay_of_a_graph_draws_new_numbers():
    rng = cp.random.default_rng(1)
    with cp.capture() as graph:
        first, second = rng.random(4), rng.random(4)
    seen = []
    for _ in range(3):
        graph.launch()
        seen += first.tolist() + second.tolist() + rng.random(4).tolist()
    assert len(set(seen)) == len(seen)


def test_a_subclass_that_overrides_numpy_gets_its_turn():
    class WithUnits(np.ndarray):
        def __array_ufunc__(self, *_, **__):
            return "ufunc"

        def __array_function__(self, *_):
            return "function"

    a, units = cp.ones(3), np.ones(3).view(WithUnits)
    assert a * units == np.add(a, a, out=units) == "ufunc"
    assert np.concatenate([a, units]) == "function"
    with pytest.raises(TypeError, match="would be lost"):
        cp.sort(units)


def test_a_ufunc_for_integers_drops_no_fraction_in_a_jit_function():
    twice = cp.vectorize(["i4(i4)"])(lambda v: 2 * v)
    apply = cp.jit(lambda x: twice(x))
    assert apply(np.int32([2])).tolist() == [4]
    with pytest.raises(cp.CompileError, match="no signature"):
        apply(np.array([1.75]))


def test_a_gufuncs_store_to_an_input_reaches_it():
    @cp.guvectorize(["void(f8[:], f8[:], f8[:])"], "(n),(n)->()")
    def take_first(row, other, out):
        out[0], row[0] = row[0] + other[0], 0

    # No device can share memory that is out of alignment.
    rows, other = (np.zeros(33, np.uint8)[1:].view(float).reshape(2, 2) for _ in range(2))
    rows[...] = [[1, 2], [3, 4]]
    assert take_first(rows, other).tolist() == [1, 3]
    assert rows.tolist() == [[0, 2], [0, 4]]


def test_a_sort_follows_the_elements_own_order():
    class Task(NamedTuple):
        number: cp.int32
        urgency: cp.int32

        def __lt__(self, other):
            return self.urgency > other.urgency

    tasks = [Task(*pair) for pair in enumerate(np.random.default_rng(0).integers(0, 9, 300).tolist())]
    assert cp.sort(tasks).tolist() == sorted(tasks)
    assert cp.argsort([tasks[:150], tasks[150:]])[0].tolist() == [task.number for task in sorted(tasks[:150])]
