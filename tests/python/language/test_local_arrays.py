"""A local array that is made in a loop is a new array each time, as in Python, or the kernel is refused."""

import numpy as np
import pytest
from support import line_of

import cudapy as cp
from cudapy import cuda, int64


def pair(first, second):
    made = cuda.local.array(2, int64)
    made[0], made[1] = first, second
    return made


def next_from_the_last(out):
    last = pair(1, 1)
    for i in range(len(out)):
        this = cuda.local.array(2, int64)
        this[0] = last[1]
        this[1] = out[i] = last[0] + last[1]
        last = this


def best_so_far(out):
    best = pair(0, 0)
    for i in range(len(out)):
        this = cuda.local.array(2, int64)
        this[0] = i * 5 % 7
        if this[0] > 4:
            best = this
    out[0] = best[0]


def view_taken_before_the_next_is_made(out):
    this = pair(0, 0)
    while out[0] < 5:
        tail = this[1:]
        if out[1] == 0:
            this = cuda.local.array(2, int64)
        this[1] = out[0]
        out[0] += 1 + tail[0]


def kept_across_an_inner_loop(out):
    this = pair(0, 0)
    for i in range(len(out)):
        kept = this
        for j in range(i):
            out[i] += kept[0]
            this = cuda.local.array(2, int64)
            this[0] = j


@pytest.mark.parametrize(
    "function",
    [next_from_the_last, best_so_far, view_taken_before_the_next_is_made, kept_across_an_inner_loop],
)
def test_an_array_kept_from_an_earlier_iteration_is_refused(function):
    with pytest.raises(cp.CompileError, match="make two arrays before the loop") as caught:
        cp.kernel(function)(1)(np.zeros(8, np.int64))
    assert caught.value.lineno == line_of(function, "local.array")


def swapped(out):
    last, this = pair(1, 1), pair(0, 0)
    for i in range(len(out)):
        this[0] = last[1]
        this[1] = out[i] = last[0] + last[1]
        last, this = this, last


def read_before_the_next_is_made(out):
    this = pair(1, 1)
    for i in range(len(out)):
        this = pair(this[1], this[0] + this[1])
        out[i] = this[1]


def made_only_sometimes(out):
    this = pair(0, 0)
    for i in range(len(out)):
        if i % 3 == 1:
            this = pair(i, 0)
            continue
        this[1] += this[0]
        out[i] = this[1]


def read_after_the_loop(out):
    for i in range(len(out)):
        for j in range(i + 1):
            this = pair(i, j)
        out[i] = this[0] + this[1]
    out[0] = this[1]


@pytest.mark.parametrize(
    "function", [swapped, read_before_the_next_is_made, made_only_sometimes, read_after_the_loop]
)
def test_one_array_at_a_time_is_as_in_python(function, monkeypatch):
    out, checked, expected = np.zeros((3, 8), np.int64)
    cp.kernel(function)(1)(out)
    with cp.sanitize():
        cp.kernel(function)(1)(checked)
    monkeypatch.setitem(globals(), "pair", lambda *items: list(items))
    function(expected)
    assert out.tolist() == checked.tolist() == expected.tolist()
