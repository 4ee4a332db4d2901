"""Short runs of the differential fuzzer in tests/fuzz/, and the cases that longer runs have found."""

import itertools
import operator
import re
import subprocess
import sys

import pytest
from support import ROOT

FUZZER = ROOT / "tests" / "fuzz"


def fuzz(*arguments):
    command = [sys.executable, str(FUZZER), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def count_in(summary, what):
    return int(re.search(rf"(\d+) {what}", summary)[1])


def test_random_kernels_agree_with_cpython(device):
    options = ("--count=100", "--size=14", "--launches=3", "--jit-share=0", "--rotate", "--failures=1")
    summary = fuzz(*options, "--devices", device)
    assert count_in(summary, "kernels") == 100


@pytest.mark.parametrize("theme", ["arrays", "objects"])
def test_random_arrays_and_objects_agree_with_cpython(device, theme):
    options = ("--count=30", "--size=24", "--launches=1", "--rotate", "--failures=1")
    assert count_in(fuzz(*options, "--themes", theme, "--devices", device), "kernels") >= 27


def test_random_iterators_agree_with_cpython(device):
    options = ("--count=20", "--themes=iterators", "--size=8", "--launches=1", "--rotate", "--failures=1")
    assert count_in(fuzz(*options, "--devices", device), "kernels") >= 18


def test_random_jit_functions_give_the_serial_answer(device):
    options = ("--count=16", "--themes=jit", "--launches=1", "--rotate", "--failures=1")
    assert count_in(fuzz(*options, "--devices", device), "jit functions") > 10


def test_derivatives_of_random_kernels_agree_with_dual_numbers(device):
    options = ("--count=30", "--themes=derivatives", "--size=12", "--launches=1", "--rotate", "--failures=1")
    assert count_in(fuzz(*options, "--devices", device), "kernels") == 30


def test_cases_that_once_failed(device):
    fuzz(*sorted((FUZZER / "found").glob("*.case")), "--devices", device)


@pytest.mark.once
def test_ptxas_assembles_random_kernels(request):
    if not request.config.getoption("--ptxas"):
        pytest.skip("needs --ptxas")
    fuzz("--count=20", "--size=25", "--launches=1", "--failures=1", "--devices=ptxas", "--tunings=always")


@pytest.mark.once
def test_the_reference_for_numbas_rules_agrees_with_njit():
    pytest.importorskip("numba")
    options = ("--count=5", "--themes=njit", "--size=10", "--launches=2", "--rotate", "--failures=1")
    assert count_in(fuzz(*options, "--devices=cpu"), "kernels on numba") >= 2


@pytest.mark.once
def test_the_reference_types_every_pair_of_numbers_as_numba_does(monkeypatch):
    numba = pytest.importorskip("numba")
    monkeypatch.syspath_prepend(FUZZER)
    import arithmetic
    import rules

    ours, theirs = rules.NumbaRules(), numba.core.registry.cpu_target.typing_context
    theirs.refresh()
    kinds = ("bool", *rules.NARROW, *rules.SIZED, "float32", "float64")

    def result(function, *operands):
        types = tuple(getattr(numba.types, "boolean" if kind == "bool" else kind) for kind in operands)
        signature = theirs.resolve_function_type(theirs.resolve_value_type(function), types, {})
        return str(signature.return_type)

    for a, b in itertools.product(kinds, kinds):
        numbers = rules.Number(a), rules.Number(b)
        are_integers = a in arithmetic.LIMITS and b in arithmetic.LIMITS
        for symbol, function in (arithmetic.EXACT | {"/": operator.truediv}).items():
            is_quirk = (symbol, a, b) == ("**", "bool", "int32")  # Numba says float32.
            if (are_integers or symbol not in rules.BITWISE + rules.SHIFTS) and not is_quirk:
                assert ours.binary(symbol, *numbers) == result(function, a, b), (a, symbol, b)
        if not (are_integers and "uint64" in (a, b) and (a[0] == "i" or b[0] == "i")):
            assert ours.joined(*numbers) == result(min, a, b), (a, b)
    for kind, (name, function) in itertools.product(
        kinds[1:], (("-", operator.neg), ("abs", abs), ("float", float))
    ):
        assert ours.unary(name, rules.Number(kind)) == result(function, kind), (name, kind)
