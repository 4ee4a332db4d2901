"""A serial loop whose iterations run in the lanes of vectors does what CPython does, up to the same failure."""

import math
import os
import random

import numpy as np
import pytest
from support import assert_same_bits, import_file

import cudapy as cp

pytestmark = pytest.mark.cpu_only

SIZE = 211
# Set it higher for a longer hunt.
SEEDS = int(os.environ.get("CUDAPY_LOOP_SEEDS", "12"))


def outcome(function, arguments):
    try:
        return function(*arguments)
    except (IndexError, ZeroDivisionError, ValueError) as error:
        return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")


def assert_as_in_python(function, compiled, memory, arguments_in):
    """`arguments_in` makes the arguments of views of its copy of `memory`."""
    ours, theirs = memory.copy(), memory.copy()
    assert outcome(compiled, arguments_in(ours)) == outcome(function, arguments_in(theirs))
    assert_same_bits(ours, theirs)


def axpy(x, y):
    for i in range(len(x)):
        y[i] = (y[i] + 3 * x[i]) & 1023


def backwards(x, y):
    for i in range(len(x) - 1, -1, -1):
        y[i] = x[i] + i


def store_then_load(x, y):
    total = 0
    for i in range(len(x)):
        y[i] = i
        total += x[i] * (i & 3) + y[i]
    return total


def two_stores(x, y):
    for i in range(len(x)):
        x[i] = i
        if i % 4:
            y[i] = -i


def scaled_by_an_element(x, y):
    for i in range(len(y)):
        y[i] -= x[20]


def swapped(x, y):
    for _ in range(3):
        for i in range(1, len(x) - 1):
            y[i] = (x[i - 1] + x[i + 1]) >> 1
        x, y = y, x


def falling_past_an_element(x, y):
    for i in range(len(y) - 1, -1, -1):
        y[i] -= x[20]


def differences(x, y):
    previous = 5
    for i in range(len(x)):
        now = x[i]
        y[i] = now - previous
        previous = now
    return previous


def stored_before_it_is_renewed(x, y):
    previous = 5
    for i in range(len(x)):
        y[i] = previous
        previous = x[i] + i
    return previous


def runs(x, y):
    count, inside, last = 0, False, 0
    for i in range(len(x)):
        if x[i] < 0:
            inside = False
        elif not inside:
            inside = True
            count += y[last + 3]
        if i == 50 and inside:
            break
        last = x[i]
    return count, inside, last


OVERLAPPING = [axpy, backwards, store_then_load, two_stores, scaled_by_an_element, swapped]


@pytest.mark.parametrize(
    "function", [*OVERLAPPING, falling_past_an_element, differences, stored_before_it_is_renewed, runs]
)
def test_arrays_may_overlap_at_any_distance(function):
    compiled = cp.jit(function)
    memory = np.arange(400) % 7 - 3
    for shift in [*range(-10, 11), -60, 60]:
        assert_as_in_python(function, compiled, memory, lambda m, s=shift: (m[100:160], m[100 + s : 160 + s]))
    assert_as_in_python(function, compiled, memory, lambda m: (m[100:220:2], m[130:190]))
    assert_as_in_python(function, compiled, memory, lambda m: (m[160:100:-1], m[130:190]))


def test_elements_of_other_sizes_may_overlap():
    def narrow(x, y):
        for i in range(len(y)):
            y[i] = x[i] & 63

    memory = np.arange(1000).astype(np.uint8)
    compiled = cp.jit(narrow)
    for start in (0, 3, 90, 500):
        assert_as_in_python(narrow, compiled, memory, lambda m, s=start: (m.view(np.int32), m[s : s + 100]))


@pytest.mark.parametrize("length", [0, 1, 7, 8, 9, 63, 64, 100])
def test_a_short_array_fails_at_its_end(length):
    assert_as_in_python(axpy, cp.jit(axpy), np.arange(300), lambda m: (m[:100], m[200 : 200 + length]))


def test_the_first_failure_is_the_one_reported():
    @cp.jit
    def divide(x, places, out):
        for i in range(len(out)):
            out[i] = 100.0 / float(x[places[i]])

    x, places, out = np.arange(1.0, 101), np.arange(100), np.zeros(100)
    places[[43, 45]] = 700, 900
    with pytest.raises(IndexError, match="700"):
        divide(x, places, out)
    assert_same_bits(out, np.where(np.arange(100) < 43, 100 / x, 0))
    x[41] = 0
    with pytest.raises(ZeroDivisionError):
        divide(x, places, out)


def periodic(x, y):
    n = len(x)
    for i in range(n):
        y[i] = x[i - 1] + x[(i + 5) % n] + x[min(i + 2, n - 1)] + x[max(i - 3, 0)]


def histogram(x, y):
    for value in x:
        if value > -0.5:
            y[int(value * 50)] += value


def largest(x, y):
    best, place = -math.inf, -1
    for i in range(len(x)):
        if x[i] > best:
            best, place = x[i], i
    y[0] = best
    return place


def search(x, y):
    for i in range(10 * len(x)):
        if x[i] > 0.995:
            return i
        y[i] = x[i]
    return -1


def running_sum(x, y):
    total = 0.0
    for i in range(len(x)):
        total += math.sqrt(abs(x[i])) / 3
        y[i] = total
    return total


def tallies(x, y):
    count, bits, least, seen, place = 0, 0, 1000, False, 0
    for i in range(len(x)):
        y[place] = i
        place += 1
        if x[i] < 0:
            count -= 1
            continue
        count += 2
        bits ^= i * 40503
        least = min(least, (i * 37) & 255)
        seen = seen or x[i] > 0.9
    return count, bits, least, seen, place


@pytest.mark.parametrize("function", [periodic, histogram, largest, search, running_sum, tallies])
def test_loops_that_carry_state_or_leave_early(function):
    compiled = cp.jit(function)
    noise = np.random.default_rng(0).uniform(-1, 1, 2 * SIZE)
    zeros = np.where(np.arange(2 * SIZE) % 19 == 17, 0.0, -0.0)
    for memory in (noise, np.sort(noise), noise / 2, zeros):
        assert_as_in_python(function, compiled, memory, lambda m: (m[:SIZE], m[SIZE:]))


@pytest.mark.parametrize("function", [axpy, store_then_load])
def test_a_long_loop_may_start_anywhere_in_a_cache_line(function):
    compiled = cp.jit(function)
    for start in range(8):
        memory = np.arange(2700) % 7
        assert_as_in_python(function, compiled, memory, lambda m, s=start: (m[:1300], m[1400 + s :]))


def insertion_sort(x, _):
    for i in range(1, len(x)):
        moving, j = x[i], i - 1
        while j >= 0 and x[j] > moving:
            x[j + 1] = x[j]
            j -= 1
        x[j + 1] = moving


def test_a_while_loop_that_counts_down():
    memory = np.random.default_rng(3).random(SIZE)
    assert_as_in_python(insertion_sort, cp.jit(insertion_sort), memory, lambda m: (m, 0))


def test_a_loop_longer_than_a_strip():
    x, y = np.arange(200_003), np.ones(200_003, int)
    cp.jit(backwards)(x, y)
    assert_same_bits(y, 2 * x)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "f2", "f4", "f8"])
def test_each_type_has_the_bits_of_the_scalar_loop(dtype):
    def blend(x, y, out):
        for i in range(len(out)):
            if x[i] > y[i]:
                out[i] = x[i]
            elif y[i]:
                out[i] = math.tanh(y[i]) + math.sin(x[i]) ** 2

    x, y = np.random.default_rng(1).uniform(0, 9, (2, SIZE)).round(1).astype(dtype)
    results = [np.ones(SIZE, dtype) for _ in range(2)]
    for out, tuning in zip(results, ("never", "plain"), strict=True):
        cp.kernel(tuning=tuning)(blend)(1)(x, y, out)
    assert_same_bits(*results)


def test_explain_tells_which_loops_run_in_lanes():
    def chase(x, y):
        place = 0
        for i in range(len(y)):
            place = x[place]
            y[i] = place

    x, y = np.zeros((2, SIZE), int)
    assert "8 iterations run together" in cp.kernel(axpy)(1).explain(x, y)
    assert "not vectorised: each iteration needs" in cp.kernel(chase)(1).explain(x, y)


class Writer:
    """Writes a random loop over three arrays, with branches, exits and carried values."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def element(self):
        near = f"i + {self.rng.randint(-2, 2)}"
        rare = [f"({near}) % n", f"min({near}, n - 1)", f"max({near}, 0)", "n - 1 - i", "5", "k", "i // 2"]
        index = self.rng.choice(["i", "i", "i", near, self.rng.choice([*rare, "a[i] & 63"])])
        return f"{self.rng.choice('abc')}[{index}]"

    def value(self, depth=2):
        if depth == 0:
            state = self.rng.choice(["s", "t"]) if self.rng.random() < 0.15 else "v"
            return self.rng.choice([self.element(), self.element(), "i", state, str(self.rng.randint(-3, 9))])
        x, y = self.value(depth - 1), self.value(self.rng.randrange(depth))
        forms = [x, f"({x} + {y})", f"({x} - {y})", f"({x} ^ {y})", f"({x} >> 1)", f"min({x}, {y})"]
        return self.rng.choice([*forms, f"({x} if {self.test()} else {y})"])

    def test(self):
        return f"{self.value(0)} {self.rng.choice(['<', '>', '!=', '>='])} {self.value(0)}"

    def statement(self, depth):
        chance = self.rng.random()
        if depth and chance < 0.3:
            lines = [f"if {self.test()}:", *self.block(depth - 1)]
            return lines + self.rng.choice([[], ["    continue"], ["else:", *self.block(depth - 1)]])
        if chance < 0.36:
            way_out = self.rng.choice(["break", "return s, t, -i", "raise ValueError"])
            return [f"if {self.value(1)} == {self.rng.randint(90, 110)}:", f"    {way_out}"]
        value = f"({self.value()} & 127)"
        stores = [f"{self.element()} = {value}", f"c[i] = {value}", f"c[i] += {value}", f"v = {value}"]
        updates = [f"s += {value}", f"s ^= {value}", f"t = max(t, {value})", f"t = {value}"]
        record = f"s, t = (i, {value}) if {value} > t else (s, t)"
        return [self.rng.choice([*stores, *stores, *updates, record])]

    def block(self, depth):
        return ["    " + line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth)]

    def function(self):
        span = self.rng.choice(["n", "2, n - 2", "2, n - 2", "n - 3, 1, -1", "2, n - 2, 2", "-9, n + 9"])
        counts = ["    k += 1"] if self.rng.random() < 0.2 else []
        loop = [f"for i in range({span}):", *counts, "    v = 1", *self.block(2)]
        body = ["s = t = k = 0", *loop, "return s, t, k"]
        return "\n".join(["def loop(a, b, c, n):", *("    " + line for line in body), ""])


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_loops(seed, tmp_path):
    path = tmp_path / f"loop_{seed}.py"
    path.write_text(Writer(seed).function())
    function = import_file(path).loop
    compiled = cp.jit(function)
    rng = np.random.default_rng(seed)
    memory = rng.integers(0, 100, 3 * SIZE)
    for starts in [(0, SIZE, 2 * SIZE), (0, SIZE, SIZE), *(20 + rng.integers(-12, 12, (3, 3)))]:
        assert_as_in_python(
            function, compiled, memory, lambda m, starts=starts: (*(m[s : s + SIZE] for s in starts), SIZE)
        )
