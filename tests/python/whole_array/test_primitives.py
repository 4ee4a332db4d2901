import dataclasses
import functools
import gc
import itertools
import math
import operator
import weakref
from typing import NamedTuple

import numpy as np
import pytest
from support.samples import assert_matches, scattered, values

import cudapy as cp

LENGTHS = (1, 33, 256, 257, 9011)
PRIME = 1_000_003
SCALE = 2


class Span(NamedTuple):
    start: cp.int32
    stop: cp.int32


@dataclasses.dataclass
class Point:
    x: cp.float32
    y: cp.float32


def join(left, right):
    assert left.stop == right.start
    return Span(left.start, right.stop)


def compose(first, second):
    return first[0] * second[0] % PRIME, (first[1] * second[0] + second[1]) % PRIME


def scaled(x):
    return SCALE * x


def spans(length):
    return cp.asarray(np.stack([np.arange(length), np.arange(length) + 1], 1).astype(np.int32)).view(Span)[
        :, 0
    ]


def test_map_gives_the_form_of_array_that_it_is_given():
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert_matches(cp.map(lambda v: v * v + 0.5, cp.asarray(x)), x * x + 0.5)
    result = cp.map(math.sqrt, x.T)
    assert type(result) is np.ndarray and result.dtype == np.float32
    np.testing.assert_array_equal(result, np.sqrt(x.T))
    assert cp.map(lambda v: v > 1, [1, 2, 3]).tolist() == [False, True, True]
    assert cp.map(lambda v: v / 2, np.empty((0, 3), np.int8)).shape == (0, 3)


def test_zip_with_broadcasts():
    x, y = np.arange(3.0)[:, None], np.arange(4, dtype=np.int32)
    assert_matches(cp.zipWith(operator.sub, cp.asarray(x), y), x - y)
    with pytest.raises(ValueError, match=r"\(3,\) \(4,\)"):
        cp.zipWith(operator.add, np.ones(3), np.ones(4))


def test_map_makes_and_takes_aggregates():
    pairs = cp.map(lambda v: (v, v / 2), cp.arange(3))
    assert pairs.tolist() == [(0, 0.0), (1, 0.5), (2, 1.0)]
    points = cp.map(lambda pair: Point(*pair), pairs)
    assert cp.map(lambda p: p.x + p.y, points).tolist() == [0, 1.5, 3]
    assert cp.map(lambda pair: pair[0] * pair[1], [(1, 2.5), (3, 4.0)]).tolist() == [2.5, 12]


def test_a_changed_global_changes_the_dtype(monkeypatch):
    assert cp.map(scaled, [1, 2]).tolist() == [2, 4]
    monkeypatch.setitem(globals(), "SCALE", 0.25)
    assert cp.map(scaled, [1, 2]).tolist() == [0.25, 0.5]


def test_the_checks_in_a_function_stay():
    table = np.arange(4)
    with pytest.raises(IndexError, match="test_primitives.py"):
        cp.map(lambda i: table[i], np.arange(5))
    with pytest.raises(ZeroDivisionError):
        cp.filter(lambda v: 1 // v, np.arange(5))


@pytest.mark.cpu_only
def test_the_tables_of_old_closures_are_freed():
    """The fake driver's scenarios cover a GPU, where a tool that records backtraces could hold these frames."""

    def look_up(table):
        cp.map(lambda i: table[i], [0])
        return weakref.ref(table)

    tables = [look_up(cp.ones(3)) for _ in range(6)]
    gc.collect()
    assert tables[0]() is None


def test_filter_without_a_function_keeps_what_is_true():
    assert cp.filter(None, [0, 3, 0, -1]).tolist() == list(filter(None, [0, 3, 0, -1]))


def test_bad_functions_are_refused():
    with pytest.raises(TypeError, match="returns None"):
        cp.map(lambda v: None, [1])
    with pytest.raises(TypeError, match="function comes first"):
        cp.map([1], [1])
    with pytest.raises(cp.CompileError, match="missing"):
        cp.map(operator.add, [1])
    with pytest.raises(ValueError, match="one axis"):
        cp.reduce(operator.add, np.ones((2, 2)))


def test_reduce_and_scan_combine_only_neighbours_in_order(algorithm):
    for length in LENGTHS:
        x = spans(length)
        assert cp.reduce(join, x) == Span(0, length)
        assert cp.scan(join, x).tolist() == [(0, stop + 1) for stop in range(length)]
        assert cp.scan(join, x, Span(-5, 0)).tolist() == [(-5, stop) for stop in range(length)]


def test_reduce_and_scan_of_tuples(algorithm):
    maps = [tuple(row) for row in np.random.default_rng(1).integers(1, PRIME, (3000, 2)).tolist()]
    assert cp.reduce(compose, maps, (3, 4)) == functools.reduce(compose, maps, (3, 4))
    assert cp.scan(compose, maps).tolist() == list(itertools.accumulate(maps, compose))


@pytest.mark.parametrize(("dtype", "ufunc"), [("i4", np.add), ("u1", np.bitwise_xor), ("f4", np.maximum)])
def test_reduce_and_scan_of_numbers(algorithm, dtype, ufunc):
    x = values(np.random.default_rng(2), 300_007 if algorithm == "native" else 9001, dtype)
    total = cp.reduce(ufunc, cp.asarray(x))
    assert (total, total.dtype) == (ufunc.reduce(x), ufunc.reduce(x).dtype)
    assert_matches(cp.scan(ufunc, cp.asarray(x)), ufunc.accumulate(x))


def test_records_are_not_changed():
    x = np.array([(k, -k) for k in range(700)], [("n", "i2"), ("weight", "f8")])

    def heavier(a, b):
        return a if a.weight >= b.weight else b

    assert cp.reduce(heavier, x[::-1]) == x[0]
    assert cp.scan(lambda a, b: (a["n"] ^ b["n"], a["weight"] + b["weight"]), x)[-1].tolist() == (
        np.bitwise_xor.reduce(x["n"]),
        x["weight"].sum(),
    )
    assert x["n"].tolist() == list(range(700))


def test_initial_values():
    assert cp.reduce(operator.add, [1, 2], 0.5) == 3.5
    assert cp.reduce(max, np.array([1, 2], np.int8), 1000) == 1000
    assert cp.scan(operator.add, [1, 2, 3], 10).tolist() == [10, 11, 13]
    assert cp.reduce(operator.add, np.empty(0), 7) == 7
    assert cp.scan(operator.add, np.empty(0)).shape == (0,)
    with pytest.raises(TypeError, match="empty"):
        cp.reduce(operator.add, np.empty(0))


def test_an_initial_value_never_loses_its_fraction():
    for half in (np.array(0.5), cp.full((), 0.5)):
        assert cp.reduce(operator.add, [1, 2], half) == 3.5
        assert cp.scan(operator.add, [1, 2], half).tolist() == [0.5, 1.5]
    with pytest.raises(TypeError, match="make the elements floats"):
        cp.reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), [(1, 2), (3, 4)], (0, 0.5))


def test_float_sums_are_as_accurate_as_pairwise_ones():
    x = np.full(3_000_001, 0.1, np.float32)
    exact = float(x[0]) * len(x)
    for total in (cp.reduce(operator.add, x), cp.asarray(x).sum()):
        assert abs(float(total) - exact) <= 3 * np.finfo(np.float32).eps * exact


def test_filter_is_stable(algorithm):
    rng = np.random.default_rng(3)
    for length in (0, *LENGTHS):
        x = values(rng, length, np.int16)
        assert_matches(cp.filter(lambda v: v % 3 == 0, cp.asarray(x)), x[x % 3 == 0])
    assert cp.filter(lambda s: s.start > 98, spans(100)).tolist() == [(99, 100)]
    assert cp.filter(lambda s: s.start > 98, spans(90)).shape == (0,)


def keys(rng, length, dtype):
    x = values(rng, length, dtype)
    x[rng.integers(length, size=length // 2)] = x[0]
    if x.dtype.kind == "f":
        odd = np.array([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf], dtype)
        x[rng.integers(length, size=length // 4)] = rng.choice(odd, length // 4)
    return x


def check_sort(x, on_device, **axis):
    expected = np.sort(x, kind="stable", **axis)
    assert cp.sort(on_device, **axis).numpy().tobytes() == expected.tobytes()
    assert_matches(cp.argsort(on_device, **axis), np.argsort(x, kind="stable", **axis))


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "u4", "f8"])
def test_sort_is_stable_with_nans_last(dtype):
    rng = np.random.default_rng(4)
    for length in (1, 100_003):
        x = keys(rng, length, dtype)
        check_sort(x, cp.asarray(x))


def test_sort_over_many_tiles(algorithm):
    x = keys(np.random.default_rng(5), 13_001, np.int16)
    check_sort(x[::-1], cp.asarray(x)[::-1])


@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8"])
def test_sort_of_rows_that_fit_a_block(algorithm, dtype):
    rng = np.random.default_rng(3)
    extremes = [np.nan, -0.0, 0.0, np.inf] if dtype[0] == "f" else [np.iinfo(dtype).max, np.iinfo(dtype).min]
    pool = np.concatenate([np.array(extremes, dtype), np.arange(20).astype(dtype)])
    for shape in ((70, 32), (9, 257), (2, 4096)):
        x = rng.choice(pool, shape)
        check_sort(x, cp.asarray(x))


def test_sort_of_compound_elements():
    rng = np.random.default_rng(6)
    parts = rng.choice(np.array([0, 1, -2, np.nan], np.float32), (500, 2))
    numbers = parts.view(np.complex64)[:, 0]
    check_sort(numbers, cp.asarray(numbers))
    records = np.array([tuple(row) for row in rng.integers(-3, 3, (500, 2))], [("a", "i1"), ("b", "f4")])
    check_sort(records, cp.asarray(records))
    assert cp.sort([(2, 1.0), (1, 5.0), (2, 0.5)]).tolist() == [(1, 5.0), (2, 0.5), (2, 1.0)]


def test_sort_along_an_axis():
    rng = np.random.default_rng(7)
    x = keys(rng, 4 * 70 * 5, np.float32).reshape(4, 70, 5)
    for axis in (0, 1, -1, None):
        check_sort(x, scattered(rng, x), axis=axis)
    assert cp.argsort(np.empty((2, 0))).shape == (2, 0)


@pytest.mark.gpu
def test_lengths_past_two_to_the_31():
    length = 2**31 + 12_345
    if cp.memory_info().free < 24 * length:
        pytest.skip("the GPU has too little free memory")
    x = cp.ones(length, np.uint8)
    x[-2] = 0
    assert cp.reduce(operator.add, x) == length - 1
    assert int(x.argmin()) == length - 2
    assert cp.scan(operator.add, x)[-1] == length - 1
    assert len(cp.filter(bool, cp.map(operator.not_, x))) == 1
    assert len(cp.filter(bool, x)) == length - 1
    ordered = cp.sort(x)
    assert (ordered[0], ordered[1], ordered[-1], int(ordered.sum())) == (0, 1, 1, length - 1)
    order = cp.argsort(x)
    assert (order[0], order[1], order[-2], order[-1]) == (length - 2, 0, length - 3, length - 1)


@pytest.mark.gpu
def test_look_back_under_load():
    rng = np.random.default_rng(8)
    x = values(rng, 30_000_001, np.int32)
    on_device = cp.asarray(x)
    assert_matches(cp.scan(operator.add, on_device), np.cumsum(x))
    assert_matches(cp.sort(on_device), np.sort(x))
    assert_matches(cp.argsort(on_device.astype(np.int16)), np.argsort(x.astype(np.int16), kind="stable"))
    assert bool(np.all(cp.scan(join, spans(len(x)))["start"] == 0))


@pytest.mark.cpu_only
def test_the_algorithms_have_no_races(algorithm):
    x = values(np.random.default_rng(9), 1100, np.int8)
    with cp.sanitize():
        assert cp.scan(operator.add, x)[-1] == cp.reduce(operator.add, x) == x.sum()
        np.testing.assert_array_equal(cp.argsort(x), np.argsort(x, kind="stable"))
