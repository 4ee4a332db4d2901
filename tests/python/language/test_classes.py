"""Instances that a thread makes, dicts, partial functions and wrappers."""

import functools
import inspect
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from support.rows import ROWS, cases_in, check_rows, in_threads

import cudapy as cp


@dataclass
class Tally:
    n: int


class Mean:
    count = 0

    def __init__(self, start=0.0):
        self.total = start

    def add(self, value):
        self.total += value
        self.count += 1
        self.latest = value

    @property
    def value(self):
        return self.total / max(self.count, 1)

    @value.setter
    def value(self, wanted):
        self.total = wanted * self.count


class WeightedMean(Mean):
    def __init__(self, weight, **options):
        super().__init__(**options)
        self.weight = weight

    def add(self, value):
        super().add(value * self.weight)

    @classmethod
    def plain(cls):
        return cls(1)


class Vec:
    __slots__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return type(self)(self.x + other.x, self.y + other.y)


class Line:
    def __init__(self, slope):
        self.slope = slope
        self.notes = {1, 2}

    def __call__(self, x):
        return self.slope * x

    def inverse(self, y):
        return y / self.slope


ORIGIN = Vec(1.0, 2.0)
LINE = Line(4.0)
SETTINGS = {"step": 0.5, "masses": {1: 1.5, 6: 12.0}, "unused": {1, 2}}


def scaled(x, factor=1, *, shift=0):
    return x * factor + shift


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs) + len(kwargs) + kwargs.get("shift", 0.5)

    return wrapper


wrapped = doubled(scaled)
tripled = functools.partial(scaled, factor=3, shift=1)


class Programs:
    def changed_by_its_methods(row):
        mean = Mean(row[0])
        for value in row:
            if value > 0:
                mean.add(value)
        before = mean.value
        mean.value = 3
        return before + mean.total + (mean.latest if mean.count else 0)

    def derived(row):
        mean, other = WeightedMean(row[0], start=2.0), WeightedMean.plain()
        mean.add(row[1])
        other.add(row[2])
        kinds = isinstance(mean, Mean) + 2 * isinstance(mean, Vec) + 4 * (type(other) is WeightedMean)
        return mean.value + other.value + kinds

    def joined_with_a_global(row):
        total = ORIGIN
        for value in row:
            total = total + Vec(value, 1)
        return total.x * total.y

    def methods_of_a_global(row):
        return LINE(row[0]) + LINE.inverse(row[1])

    def store_through_one_of_two(row):
        low, high = Tally(0), Tally(0)
        for value in row:
            side = high if value > 0 else low
            side.n += 1
            low.n += side.n + 10 * (side is low)
        return low.n * 1000 + high.n

    def swapped_in_a_loop(row):
        first = this = Tally(1)
        other = Tally(2)
        for value in row:
            if value > 0:
                this, other = other, this
            this.n += other.n
        return first.n * 1000 + this.n

    def one_is_made_in_a_branch(row):
        kept = Tally(1)
        chosen = kept if row[0] > 0 else Tally(5)
        chosen.n += 2
        kept.n *= 3
        return kept.n * 100 + chosen.n

    def dicts(row):
        own = {"a": row[0], **dict(b=2)}  # noqa: C408
        masses = SETTINGS["masses"]
        found = masses.get(int(row[1]), -1) + (int(row[2]) in masses) + sum(k * v for k, v in masses.items())
        return SETTINGS["step"] * found + own["a"] * len(own) + ("c" in own) + sum(own[key] for key in own)

    def partials_and_wrappers(row):
        shifted = functools.partial(tripled, row[0])
        return shifted() + shifted(shift=row[1]) + wrapped(row[2]) + wrapped(row[3], 2, shift=4)


@cases_in(Programs)
def test_objects_match_python(function):
    check_rows(function)


@cases_in(Programs)
@pytest.mark.once
def test_they_travel_in_pickles(function):
    @cp.kernel
    def apply(rows, out):
        out[cp.idx] = function(rows[cp.idx])

    out = np.zeros(len(ROWS))
    pickle.loads(pickle.dumps(apply))(len(ROWS))(ROWS, out)
    np.testing.assert_allclose(out, [function(row) for row in ROWS])


@pytest.mark.once
def test_a_local_class_travels_with_its_base():
    class Base:
        def __init__(self, x):
            self.x = x

    class Derived(Base):
        def __init__(self, x):
            super().__init__(x + 1)

    out = np.zeros(1)
    pickle.loads(pickle.dumps(cp.kernel(lambda out: out.fill(Derived(2).x))))(1)(out)
    assert out[0] == 3


def test_instances_from_different_iterations_are_never_mistaken():
    def chain(row):
        older = newer = Tally(0)
        for value in row:
            older, newer = newer, Tally(value)
        newer.n += 100
        return older.n

    def best_so_far(row):
        best = last = None
        total = 0
        for value in row:
            for _ in range(int(value) % 3):
                last = Tally(value)
                if best is None or value > best.n:
                    best = last
                best.n -= 1
            total = 2 * total + (best is last) + (last.n if last else 0)
        return total

    check_rows(chain)
    check_rows(best_so_far)


def test_an_attribute_that_is_not_set_yet_raises():
    def latest(row):
        mean = Mean()
        if row[0] > 0:
            mean.add(1)
        return mean.latest

    with pytest.raises(AttributeError, match="no attribute 'latest' yet"):
        in_threads(latest)


def test_a_captured_dict_is_never_stale():
    settings = {"a": 1, "log": []}
    read = cp.kernel(lambda out: out.fill(settings["a"] + settings.get("b", 10)))
    out = np.zeros(1)
    for change, expected in [({}, 11), ({"a": 2}, 12), ({"b": 5}, 7), ({"log": [1]}, 7)]:
        settings.update(change)
        read(1)(out)
        assert out[0] == expected
    del settings["a"]
    with pytest.raises(cp.CompileError, match="the dict has no key 'a'"):
        read(1)(out)


def test_a_missing_key_raises_at_run_time():
    with pytest.raises(KeyError):
        in_threads(lambda row: SETTINGS["masses"][int(row[0])])


def test_a_captured_partial_and_method_are_never_stale():
    line, bound = Line(2.0), functools.partial(scaled, factor=2)
    read = cp.kernel(lambda out: out.fill(bound(1) + line.inverse(8)))
    out = np.zeros(1)
    read(1)(out)
    assert out[0] == 6
    line.slope, bound.keywords["factor"] = 4.0, 7
    read(1)(out)
    assert out[0] == 9


def test_a_global_array_may_be_named_idx():
    source = "import numpy as np, cudapy as cp\nidx = np.array([2, 0])\ndef take(x, out):\n    out[cp.idx] = x[idx[cp.idx]]"
    out = np.zeros(2)
    cp.compile_source(source, "take")(2)(np.array([5.0, 6, 7]), out)
    assert out.tolist() == [7, 5]


def test_a_failed_check_shows_the_chain_of_calls():
    def at(row, i):
        return row[i]

    def pair(row):
        first = at(row, 0)
        return first + at(row, 50)

    with pytest.raises(IndexError) as caught:
        in_threads(pair)
    line = inspect.getsourcelines(pair)[1] + 2
    assert f"'at' is called from 'pair' at {__file__}:{line}: return first" in str(caught.value)
    assert "'pair' is called from 'apply'" in str(caught.value)
