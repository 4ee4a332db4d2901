"""Threads that run in the lanes of vectors compute what CPython does, however their paths part."""

import os
import random

import numpy as np
import pytest
from support import assert_same_bits

import cudapy as cp
from cudapy import cuda, int16, int64

pytestmark = pytest.mark.cpu_only

SIZE = 83
NAMES = ("a", "b", "c")
# Set it higher for a longer hunt.
SEEDS = int(os.environ.get("CUDAPY_LANE_SEEDS", "15"))


class Writer:
    """Writes a random kernel whose branches, loops and indices depend on the thread in many ways."""

    def __init__(self, seed, stop):
        """`stop` is a statement that changes nothing, but makes the threads wait for each other."""
        self.rng = random.Random(seed)
        self.stop = stop
        self.loops = 0

    def atom(self, counters):
        return self.rng.choice(
            [*NAMES, *counters, *counters, "i", "i", "i", "n", str(self.rng.randint(-3, 40))]
        )

    def value(self, counters, depth=2):
        if depth == 0:
            return self.atom(counters)
        x, y = self.value(counters, depth - 1), self.value(counters, self.rng.randrange(depth))
        small = self.rng.choice([1, 2, 3, 16, 32, 50, 64, "n"])
        forms = [x, f"({x} + {y})", f"({x} - {y})", f"({x} * {self.rng.randint(-2, 3)})", f"({x} // {small})"]
        forms += [f"({x} % {small})", f"({x} & 63)", f"({x} >> 5)", f"min({x}, {y})", f"max({x}, {y})"]
        forms += [f"int(x[{x} % {SIZE}])", f"int(x[min(max({x}, -5), {SIZE - 1})])", f"int(own[{x} % 4])"]
        return self.rng.choice([*forms, f"({x} if {self.test(counters, 0)} else {y})"])

    def test(self, counters, depth=1):
        operator = self.rng.choice(["<", "<=", ">", ">=", "==", "!="])
        test = f"{self.value(counters, depth)} {operator} {self.value(counters, depth)}"
        if depth and self.rng.random() < 0.25:
            return f"{test} {self.rng.choice(['and', 'or'])} {self.test(counters, 0)}"
        return test

    def loop(self, counters, depth):
        self.loops += 1
        k = f"k{self.loops}"
        start, stop = self.value(counters, 1), self.value(counters, 1)
        head = self.rng.choice(
            [
                [f"for {k} in range(n % 5):"],
                [f"for {k} in range({start} % 4, {stop} % 7):"],
                [f"for {k} in range(i, {SIZE + 30}, 48):"],
                [f"for {k} in range({start} % 5, -2, -1 - {stop} % 2):"],
                [f"{k} = 0", f"while {k} < {stop} % 5:", f"    {k} += 1"],
            ]
        )
        lines = head + self.block([*counters, k], depth - 1)
        return lines + ["else:", *self.block(counters, 0)] if self.rng.random() < 0.2 else lines

    def statement(self, counters, depth):
        chance = self.rng.random()
        if depth and chance < 0.35:
            lines = [f"if {self.test(counters)}:", *self.block(counters, depth - 1, may_leave=True)]
            if self.rng.random() < 0.5:
                lines += ["else:", *self.block(counters, depth - 1, may_leave=True)]
            return lines
        if depth and chance < 0.55:
            return self.loop(counters, depth)
        value = self.value(counters)
        name = self.rng.choice(NAMES)
        stores = [
            f"out[{self.rng.randrange(3)}, i] += {value}",
            f"own[{self.atom(counters)} % 4] = {value} % 999",
        ]
        return [self.rng.choice([f"{name} = {value} % 1000", f"{name} = min({value}, 999) // 2", *stores])]

    def block(self, counters, depth, may_leave=False):
        lines = [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(counters, depth)]
        if may_leave and self.rng.random() < 0.35:
            lines.append(self.rng.choice(["break", "continue"] * 2 * bool(counters) + ["return"]))
        return ["    " + line for line in lines]

    def kernel(self):
        head = ["i = cp.idx", f"if i >= {SIZE}: return", "a, b, c = i, n, int(x[i])"]
        head += ["own = cuda.local.array(4, int64)", "for j in range(4): own[j] = j + i"]
        head += ["for k0 in range(n % 3):", *self.block([], 2), "    " + self.stop]
        tail = [*self.block([], 3), "    " + self.stop, *self.block([], 2)]
        result = "    out[3, i] = a + 3 * b + 7 * c + own[i % 4]"
        return "\n".join(["def k(x, n, out):", *("    " + line for line in head), *tail, result, ""])


def interpret(source, x, n):
    class Place:
        local = type("local", (), {"array": staticmethod(np.zeros)})
        syncthreads = syncwarp = staticmethod(lambda: None)

    scope = {"cp": Place, "cuda": Place, "int64": np.int64}
    exec(source, scope)
    out = np.zeros((4, SIZE), np.int64)
    for Place.idx in range(SIZE):
        scope["k"](x, n, out)
    return out


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_control_flow(seed, monkeypatch):
    source = Writer(
        seed, ["pass", "pass", "pass", "cuda.syncthreads()", "cuda.syncwarp()"][seed % 5]
    ).kernel()
    x = np.random.default_rng(seed).integers(-9, 60, SIZE).astype([np.int8, np.int32, np.int64][seed % 3])
    n = [7, 19, 300, 1003][seed % 4]
    monkeypatch.setenv("CUDAPY_TUNING", "always")
    kernel = cp.compile_source(f"import cudapy as cp\nfrom cudapy import cuda, int64\n{source}", "k")
    out = np.zeros((4, SIZE), np.int64)
    block = [5, 16, 32, 48, 96, 100, 128][seed % 7]
    kernel[-(-SIZE // block), block](x, n, out)
    np.testing.assert_array_equal(out, interpret(source, x, n), source)


def test_tuned_code_uses_vectors_and_plain_code_does_not():
    def double(x):
        if cp.idx < len(x):
            x[cp.idx] *= 2

    x = np.ones(1000, np.float32)
    assert " x float>" in cp.kernel(double, tuning="always")(1000).llvm(x, arch="cpu")
    assert " x float>" not in cp.kernel(double, tuning="plain")(1000).llvm(x, arch="cpu")


def test_a_failure_names_the_lane_and_not_its_gang():
    @cp.kernel(tuning="always")
    def lookup(table, keys):
        keys[cp.idx] = table[keys[cp.idx]]

    keys = np.zeros(200, np.int64)
    keys[141] = 77
    with pytest.raises(IndexError, match=r"(?s)77.*thread 141\b"):
        lookup(200)(np.zeros(5, np.int64), keys)


def test_idle_lanes_fail_no_check():
    @cp.kernel(tuning="always")
    def careful(x, divisors):
        i = cp.idx
        if divisors[i] != 0:
            x[i] = x[i + divisors[i] * 1000 - 1000] // divisors[i]

    x = np.arange(50)
    careful(50)(x, np.arange(50) % 2)
    assert x.tolist() == list(range(50))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.float16, np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("step", [1, 3, -2])
def test_accesses_of_every_size_and_stride_leave_the_neighbours_alone(dtype, step):
    @cp.kernel(tuning="always")
    def copy(src, dst):
        i = cp.idx
        if i % 37 != 5:
            dst[step * i] = src[step * i + 1]

    src = (np.arange(400) % 5).astype(dtype)
    dst, expected = np.ones((2, 400), dtype)
    chosen = step * np.array([i for i in range(101) if i % 37 != 5])
    expected[chosen] = src[chosen + 1]
    copy(101)(src, dst)
    assert_same_bits(dst, expected)


def test_each_lane_has_its_own_local_arrays_also_through_views():
    @cp.kernel(tuning="always")
    def table(out):
        i = cp.idx
        flat = cuda.local.array(3, int16)
        grid = cuda.local.array((2, 3), int64)
        for k in range(3):
            flat[k] = i + k
            grid[0, k] = i * k
            grid[1, k] = -i * k
        out[i] = sum(grid[i % 2]) + flat[i % 3]

    out = np.zeros(45, np.int64)
    table(45)(out)
    assert out.tolist() == [(-3 if i % 2 else 3) * i + i + i % 3 for i in range(45)]


def test_lanes_that_update_one_address_each_get_their_own_turn():
    @cp.kernel(tuning="always")
    def draw(counter, peak, tickets):
        i = cp.idx
        if i % 3:
            tickets[cuda.atomic.add(counter, 0, 1)] = i
            cuda.atomic.max(peak, 0, i % 1000 * 0.5)

    counter, peak, tickets = np.zeros(1, np.int32), np.zeros(1, np.float32), np.zeros(20_000, np.int64)
    draw(30_000)(counter, peak, tickets)
    assert (counter[0], peak[0]) == (20_000, 499.5)
    assert sorted(tickets) == [i for i in range(30_000) if i % 3]
