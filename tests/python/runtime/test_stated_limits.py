"""Both sides of each limit that docs/reliability.md states for a kernel's text, and the bound on its variants."""

import itertools

import numpy as np
import pytest

import cudapy as cp


def kernel_with(*lines):
    return "\n ".join(["import cudapy as cp\ndef k(a):", *lines]) + "\n"


def nested_ifs(levels):
    return kernel_with(*(" " * i + "if a[0] == 0:" for i in range(levels - 1)), " " * levels + "a[0] = 1")


def chain_of_calls(depth):
    helpers = "".join(f"def f{i}(x):\n return f{i + 1}(x)\n" for i in range(1, depth))
    return helpers + f"def f{depth}(x):\n return x + 1\n" + kernel_with("a[0] = f1(a[0])")


def local_arrays(items):
    return kernel_with(
        "p = cp.cuda.local.array(1000, cp.int64)",
        f"q = cp.cuda.local.array({items - 1000}, cp.int64)",
        "p[a[0] - 1] = q[a[0] - 1] = 1",
        "a[0] = p[-1] * q[-1]",
    )


# The limit, a kernel of a given size that stores 1, and the words of the refusal.
LIMITS = {
    "source": (16 << 20, lambda n: kernel_with("a[0] = 1").ljust(n, "#"), "larger than 16 MiB"),
    "brackets": (200, lambda n: kernel_with(f"a[0] = {'(' * n}1{')' * n}"), "nested|brackets"),
    "indentation": (99, nested_ifs, "levels of indentation"),
    "calls": (400, chain_of_calls, "more than 400 deep"),
    "unrolling": (4096, lambda n: kernel_with(f"for i in cp.unroll(range({n})): a[0] = 1"), "limit of 4096"),
    "tuple items": (65536, lambda n: kernel_with(f"a[0] = ((1,) * {n})[-1]"), "65536 items"),
    "tuple depth": (64, lambda n: kernel_with("t = 1", *["t = (t,)"] * n, "a[0] = len(t)"), "nested"),
    "dimensions": (32, lambda n: kernel_with(f"a[0] = a[{'None, ' * (n - 1)}].size"), "32"),
    "local memory": (65536, local_arrays, "limit of 524288 bytes"),
}


@pytest.mark.once
@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_reached_but_not_passed(name):
    limit, source_of, refusal = LIMITS[name]
    a = np.zeros(1, np.int64)
    with cp.on("cpu"):
        cp.compile_source(source_of(limit), "k")(1)(a)
    assert a[0] == 1
    with pytest.raises(cp.CompileError, match=refusal):
        cp.compile_source(source_of(limit + 1), "k").ir(a)


def test_the_depth_of_an_expression():
    def total(terms):
        a = np.zeros(1, np.int64)
        cp.compile_source(kernel_with("a[0] = " + " + ".join(["len(a)"] * terms)), "k")(1)(a)
        return a[0]

    assert total(900) == 900
    with pytest.raises(cp.CompileError, match="2000 levels|Python cannot compile"):
        total(2001)


def test_the_variants_of_a_kernel_are_bounded():
    @cp.kernel
    def add_up(out, *terms):
        for term in terms:
            out[cp.idx] += term[cp.idx]

    x, out = cp.arange(8), cp.zeros(4, np.int64)
    before = cp.cache_info()
    for steps in itertools.product((1, 2), repeat=7):
        add_up(4)(out, *(x[::step] for step in steps))
    after = cp.cache_info()
    assert after.hits + after.misses - before.hits - before.misses <= 64 + 1
    assert out.tolist() == [i * 7 * (64 * 1 + 64 * 2) for i in range(4)]
