"""Names for the records and dataclasses in arrays: each program has Python's result, or is refused."""

import copy
from dataclasses import dataclass

import numpy as np
import pytest

import cudapy as cp
from cudapy import cuda

RECORD = np.dtype([("x", "f8"), ("y", "f8"), ("tag", [("a", "i8"), ("b", "i8")])])


@dataclass
class Vec:
    x: float
    y: float

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def dot(self, other):
        return self.x * other.x + self.y * other.y


@dataclass
class Body:
    position: Vec
    speed: Vec


def bodies(start):
    return [Body(Vec(x, x + 1), Vec(x + 2, x + 3)) for x in (start, start + 4.0)]


def fresh():
    return Body(Vec(-1.0, -2.0), Vec(-3.0, -4.0))


def replace_first(a):
    a[0] = fresh()
    return Vec(1.0, 1.0)


def replace_at_depth(a, depth):
    if depth > 0:
        replace_at_depth(a, depth - 1)
    else:
        a[0] = fresh()


def store_at_depth(a, depth):
    if depth > 0:
        store_at_depth(a, depth - 1)
    else:
        a[0].position.x = 50


def same_at_depth(value, depth):
    return same_at_depth(value, depth - 1) if depth > 0 else value


def nested_field(a, b, n):
    position = a[0].position
    a[0] = fresh()
    b[0].speed.x = position.x


def joined_elements(a, b, n):
    p = a[0] if n else b[0]
    a[0] = fresh()
    return p.position.x


def joined_arrays(a, b, n):
    p = a[0]
    either = a if n else b
    either[0] = fresh()
    return p.position.x


def within_a_tuple(a, b, n):
    pair = a[0], a[1]
    a[0] = pair[1]
    a[1] = pair[0]


def within_an_instance(a, b, n):
    body = Body(a[0].position, a[1].speed)
    a[0].position = Vec(7.0, 7.0)
    body.speed.x = 9
    return body.position.x


def maybe_unbound(a, b, n):
    if n:
        p = a[0]
    a[0] = fresh()
    return p.position.x if n else 0.0


def within_a_closure(a, b, n):
    def reader(p):
        return lambda: p.position.x

    read = reader(a[0])
    a[0] = fresh()
    return read()


def while_unpacking(a, b, n):
    a[0], (p, _) = fresh(), (a[0], 1)
    return p.position.x


def as_an_operand(a, b, n):
    return (a[0].position + replace_first(a)).x


def as_an_argument(a, b, n):
    return a[0].position.dot(replace_first(a)) + Vec.dot(b[0].speed, other=replace_first(b))


def in_a_loop_over_a_tuple(a, b, n):
    total = 0
    for p in a[1], a[0]:
        a[0] = fresh()
        total += p.position.x
    return total


def across_recursion(a, b, n):
    p = a[0]
    replace_at_depth(a, 3 * n)
    return p.position.x


def apart(a, b, n):
    p, speed = a[0], b[0].speed
    chosen = a[1].speed if n else Vec(0.0, 0.0)
    b[0].position = Vec(7.0, 7.0)
    p.position.x = speed.y = 8
    return chosen.x


KEPT = [
    *(nested_field, joined_elements, joined_arrays, within_a_tuple, within_an_instance, maybe_unbound),
    *(within_a_closure, while_unpacking, as_an_operand, as_an_argument, in_a_loop_over_a_tuple),
    *(across_recursion, apart),
]


def copy_then_nested_store(a, b, n):
    chosen = a[0] if n else fresh()
    a[0].position.x = 50
    return chosen.position.x


def part_of_a_copy(a, b, n):
    position = (a[0] if n else fresh()).position
    a[0].position.x = 50
    return position.x


def copy_then_field_replaced(a, b, n):
    chosen = a[0] if n else fresh()
    a[0].position = Vec(7.0, 7.0)
    return chosen.position.x


def store_through_joined_arrays(a, b, n):
    chosen = a[0].speed if n else Vec(0.0, 0.0)
    (a if n else b)[0].speed.x = 50
    return chosen.x


def store_to_a_replaced_part(a, b, n):
    position = a[0].position
    a[n] = fresh()
    position.x = 50


def store_within_recursion(a, b, n):
    chosen = a[0] if n else fresh()
    store_at_depth(a, 3 * n)
    return chosen.position.x


def copy_out_of_recursion(a, b, n):
    v = Vec(1.0, 2.0)
    same = same_at_depth(v, 3)
    v.x = 50
    return same.x


REFUSED = [
    *(copy_then_nested_store, part_of_a_copy, copy_then_field_replaced, store_through_joined_arrays),
    *(store_to_a_replaced_part, store_within_recursion, copy_out_of_recursion),
]


@cp.kernel
def run(function, out, a, b, n):
    result = function(a, b, n)
    out[0] = 0 if result is None else result


def name_of(function):
    return function.__name__


@pytest.mark.parametrize("function", KEPT, ids=name_of)
def test_names_keep_their_instances(function):
    for n in (0, 1):
        actual, out = (bodies(1.0), bodies(11.0)), np.zeros(1)
        expected = copy.deepcopy(actual)
        run(1)(function, out, *actual, n)
        assert out[0] == (function(*expected, n) or 0)
        assert actual == expected


@pytest.mark.parametrize("function", REFUSED, ids=name_of)
def test_a_store_that_a_copy_would_miss_is_refused(function):
    with pytest.raises(cp.CompileError, match="this store cannot be kept"):
        run(1)(function, np.zeros(1), bodies(1.0), bodies(11.0), 1)


@pytest.mark.parametrize(
    "store",
    [
        lambda a: a.fill(a[1]),
        lambda a: a["x"].fill(5),
        lambda a: a["tag"]["b"].fill(5),
        lambda a: a.view(np.uint8).fill(0),
        lambda a: cuda.atomic.add(a["y"], 0, 1),
    ],
)
def test_every_way_to_write_a_record_counts(store):
    def read_after(a, b, n):
        chosen = a[0] if n else a[1].copy()
        store(a)
        return chosen["x"]

    with pytest.raises(cp.CompileError, match="this store cannot be kept"):
        run(1)(read_after, np.zeros(1), np.ones(2, RECORD), np.ones(2, RECORD), 1)


def test_stores_by_the_kernels_of_a_jit_function():
    def kept(a):
        p = a[0]
        for i in cp.prange(len(a)):
            a[i] = fresh()
        return p.position.x

    actual, expected = bodies(1.0), bodies(1.0)
    assert cp.jit(kept)(actual) == kept(expected)
    assert actual == expected

    @cp.jit
    def missed(a, n):
        chosen = a[0] if n else a[1].copy()
        a["x"][:] = a["y"] * 2
        return chosen["x"]

    with pytest.raises(cp.CompileError, match="this store cannot be kept"):
        missed(np.ones(2, RECORD), 1)
