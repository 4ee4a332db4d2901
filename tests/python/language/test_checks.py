"""Errors at run time, and `print`."""

from collections import namedtuple

import numpy as np
import pytest
from support import line_of
from support.oracle import values

import cudapy as cp
from cudapy import cuda

TABLE = np.arange(6).reshape(2, 3)
Point = namedtuple("Point", "x y")


class TooLarge(Exception):
    pass


def unset_after_loop(n):
    for i in range(n):  # noqa: B007
        pass
    return i


def never_set(n):
    if n == 0:
        return late  # noqa: F821
    late = 1
    return late


def asserting(n):
    assert n != 0
    assert n > 0, f"n is {n}"
    return n


def raising(n):
    if n > 5:
        raise TooLarge(f"{n} is over {2.5 * 2}")
    if n < 0:
        raise KeyError
    return n


def always_raises():
    raise NotImplementedError("not yet")


def unpacking(n):
    a, b = TABLE[0, :n]
    return a + b


FAILURES = {
    "index": (lambda i: TABLE[0, i], 3, IndexError, "index 3 .* axis 1 with size 3 in 'TABLE'"),
    "negative index": (lambda i: TABLE[i][0], -3, IndexError, "index -3"),
    "huge index": (lambda i: TABLE[0, i], np.uint64(2**64 - 1), IndexError, "out of bounds"),
    "local index": (lambda i: cuda.local.array(2, int)[i], 2, IndexError, "size 2"),
    "shared index": (lambda i: cuda.atomic.add(cuda.shared.array(2, int), i, 1), 2, IndexError, "size 2"),
    "tuple index": (lambda i: (1, 2)[i], 2, IndexError, "index 2"),
    "division": (lambda n: 1 // n, 0, ZeroDivisionError, "by zero"),
    "modulo": (lambda n: n % 0, 1, ZeroDivisionError, "by zero"),
    "shift": (lambda n: 1 << n, -1, ValueError, "negative shift count"),
    "step": (lambda n: sum(range(0, 3, n)), 0, ValueError, "must not be zero"),
    "slice step": (lambda n: len(TABLE[::n]), 0, ValueError, "cannot be zero"),
    "power": (lambda n: 4**n, -1, ValueError, "negative power"),
    "empty min": (lambda n: min(range(n)), 0, ValueError, "empty sequence"),
    "unpacking": (unpacking, 3, ValueError, "cannot unpack 3 values into 2 names"),
    "reshape": (lambda n: TABLE.reshape(n, -1)[0, 0], 4, ValueError, "cannot reshape"),
    "strided reshape": (lambda n: TABLE.T.ravel()[n], 0, ValueError, "C-contiguous"),
    "empty loop": (unset_after_loop, 0, UnboundLocalError, "'i'"),
    "never set": (never_set, 0, UnboundLocalError, "'late'"),
    "assert": (asserting, 0, AssertionError, "n != 0"),
    "assert with values": (asserting, -4, AssertionError, "n is -4"),
    "own class": (raising, 6, TooLarge, "6 is over 5.0"),
    "built-in class": (raising, -1, KeyError, None),
    "inside an expression": (lambda n: 1 + (always_raises() if n else 0), 1, NotImplementedError, "not yet"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_failure(name):
    function, argument, error, message = FAILURES[name]
    with pytest.raises(error, match=message):
        values(function, argument)


def test_a_failure_names_the_helpers_line_and_the_device_stays_usable():
    with pytest.raises(AssertionError, match=rf"test_checks.py\D+{line_of(asserting, 'n > 0')}"):
        values(asserting, -1)
    assert values(lambda n: asserting(n) + never_set(n) + unset_after_loop(n) + unpacking(n), 2) == (5,)


def test_checks_can_be_removed():
    assert values(lambda n: (asserting(n), TABLE[n, n]), -1, checks=False) == (-1, 5)


def test_print(capfd):
    def show(n, x, z):
        print("n is", n, x, z, n > 0, None)
        print(f"{n:5d}|{x:8.3f}|{n:#x}|{x=}|{'text'} 100%", (n, "a"), Point(n, x), sep=";", end="!\n")
        print()

    cp.kernel(show)(1)(42, 0.1, 1 - 2j)
    cp.synchronize()
    actual = capfd.readouterr().out
    show(42, 0.1, 1 - 2j)
    assert actual == capfd.readouterr().out
