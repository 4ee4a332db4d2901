"""Large programs compile to code in proportion to their text, and larger ones are refused."""

import threading

import numpy as np
import pytest

import cudapy as cp

pytestmark = pytest.mark.once


def kernel_of(lines):
    return cp.compile_source("import cudapy as cp\n" + "\n".join(lines) + "\n", "k")


def chain(length, last="return x + 1"):
    """Helpers that each call the next twice, but take the second call only for one argument."""
    lines = [f"def f{i}(x):\n return f{i + 1}(x + 1) if x != {i} else f{i + 1}(-x)" for i in range(length)]
    return [*lines, f"def f{length}(x):\n {last}", "def k(a):\n a[0] = f0(a[0])"]


def test_a_chain_of_helpers_is_called_rather_than_inlined():
    a = np.array([1000])
    kernel = kernel_of(chain(200))
    assert len(kernel.ir(a).splitlines()) < 30_000
    kernel(1)(a)
    assert a[0] == 1201


def test_a_chain_that_must_be_inlined_is_refused():
    with pytest.raises(cp.CompileError, match="too large.*limit of 1000000"):
        kernel_of(chain(40, "cp.cuda.syncthreads(); return x")).ir(np.zeros(1, int))


def test_calls_that_nest_too_deeply_are_refused():
    lines = [f"def f{i}(x):\n return f{i + 1}(x)" for i in range(500)]
    with pytest.raises(cp.CompileError, match="nest more than 400 deep(.|\n)*and 389 more calls"):
        kernel_of([*lines, "def k(a):\n f0(a)"]).ir(np.zeros(1, int))


def test_a_small_stack_is_not_overrun():
    kernel, errors = kernel_of(chain(300)), []

    def compile_it():
        try:
            kernel.ir(np.zeros(1, int))
        except cp.CompileError as error:
            errors.append(str(error))

    previous = threading.stack_size(256 * 1024)
    try:
        thread = threading.Thread(target=compile_it)
        thread.start()
    finally:
        threading.stack_size(previous)
    thread.join()
    assert "nested too deeply" in errors[0]


def test_nested_loops_settle_without_exponential_work():
    depth = 19
    lines = ["def k(a):"]
    for i in range(1, depth + 1):
        lines += [" " * i + f"s{i} = 0", " " * i + "for _ in range(len(a)):"]
    lines.append(" " * (depth + 1) + f"s{depth} += a[0]")
    lines += [" " * i + f"s{i - 1} += s{i}" for i in range(depth, 1, -1)]
    a = np.array([2.5], np.float32)
    kernel_of([*lines, " a[0] = 2 * s1"])(1)(a)
    assert a[0] == 5


def test_many_statements():
    lines = ["def k(a):", " v0 = a[0]"]
    for i in range(1, 1000):
        lines += [f" v{i} = v{i - 1} + {i}", f" if v{i} > 5:", f"  v{i} -= v{i // 2}"]
    assert len(kernel_of([*lines, " a[0] = v999"]).ir(np.zeros(1, int)).splitlines()) < 20 * len(lines)
