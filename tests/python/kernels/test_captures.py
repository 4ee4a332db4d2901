"""Globals, closures and attributes are read at each launch."""

import collections
import dataclasses
import enum
import gc
import math as m
import types
import warnings
import weakref
from fractions import Fraction
from math import sqrt as root

import numpy as np
import numpy as xp
import pytest
from support import line_of

import cudapy as cp
from cudapy import idx as thread

LEVEL = 1
Real = cp.float16


def helper():
    return 10


def result_of(kernel):
    out = np.zeros(1)
    kernel(1)(out)
    return out[0]


def test_a_global_is_never_stale(monkeypatch):
    @cp.kernel
    def read(out):
        out[0] = LEVEL

    for level in (1, 2, 2.5, True, 1):
        monkeypatch.setitem(globals(), "LEVEL", level)
        assert result_of(read) == level
    monkeypatch.delitem(globals(), "LEVEL")
    with pytest.raises(cp.CompileError, match="LEVEL"):
        result_of(read)


def test_helpers_are_never_stale(monkeypatch):
    def scaled(factor=2):
        return factor * helper()

    @cp.kernel
    def read(out):
        out[0] = scaled()

    assert result_of(read) == 20
    scaled.__defaults__ = (3,)
    assert result_of(read) == 30
    monkeypatch.setattr(helper, "__code__", (lambda: 11).__code__)
    assert result_of(read) == 33
    monkeypatch.setitem(globals(), "helper", lambda: 12)
    assert result_of(read) == 36


def test_shadowing_a_built_in_is_noticed(monkeypatch):
    @cp.kernel
    def read(out):
        out[0] = abs(-2)

    assert result_of(read) == 2
    monkeypatch.setitem(globals(), "abs", lambda x: x)
    assert result_of(read) == -2


def test_changes_inside_captured_objects_are_noticed():
    @dataclasses.dataclass
    class Settings:
        gain: float

    class Limits:
        top = 0

    weights, settings, options = [1, (0, [0])], Settings(0), types.SimpleNamespace(shift=0)

    @cp.kernel
    def read(out):
        out[0] = weights[1][1][0] + settings.gain + options.shift + Limits.top

    assert result_of(read) == 0
    weights[1][1][0] = 1
    assert result_of(read) == 1
    settings.gain = 20
    assert result_of(read) == 21
    options.shift = 300
    assert result_of(read) == 321
    Limits.top = 4000
    assert result_of(read) == 4321


def test_a_replaced_method_is_noticed():
    @dataclasses.dataclass
    class Base:
        size: int

        def area(self):
            return self.size**2

    class Square(Base):
        pass

    @cp.kernel
    def read(out):
        out[0] = Square(3).area()

    assert result_of(read) == 9
    Square.area = lambda self: self.size
    assert result_of(read) == 3


@pytest.mark.parametrize("place", [np.array, cp.asarray])
def test_tables_are_never_stale(place):
    table = place([1, 2, 3])

    @cp.kernel
    def read(out):
        out[0] = table[-1]

    assert result_of(read) == 3
    table[2] = 4
    assert result_of(read) == 4
    table = place([0.5])
    assert result_of(read) == 0.5


def test_a_captured_array_can_be_written():
    counts = np.zeros(2, np.int32)

    @cp.kernel
    def count():
        counts[cp.idx] += 1

    count(2)()
    count(1)()
    assert counts.tolist() == [2, 1]
    counts.flags.writeable = False
    with pytest.raises(ValueError, match="'counts'"):
        count(1)()


def test_libraries_under_any_alias():
    class Colour(enum.IntEnum):
        RED = 100

    @cp.kernel
    def read(out):
        out[thread] = m.floor(m.pi) + root(4.0) + xp.maximum(1, 10) + xp.int8(257) + Colour.RED + cp.Int(0.5)

    assert result_of(read) == 116


@pytest.mark.no_ptxas
def test_recompiling_warns_once_and_names_the_value():
    @cp.kernel
    def read(out):
        out[0] = step

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(12):
            assert result_of(read) == step
    (warning,) = caught
    assert (warning.category, warning.filename) == (cp.CudaPyWarning, __file__)
    assert "'step'" in str(warning.message)


@pytest.mark.filterwarnings("error")
def test_equal_and_alternating_values_do_not_recompile():
    @cp.kernel
    def read(out):
        out[0] = pair[0]

    for turn in range(20):
        pair = (1000.0 + turn % 2, 0)
        assert result_of(read) == pair[0]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({}, "a dict"),
        (bytearray(1), "a bytearray"),
        (np.array(["a"]), "dtype"),
    ],
)
def test_unusable_values_are_named(value, text):
    @cp.kernel
    def read(out):
        out[0] = value

    with pytest.raises(cp.CompileError, match=text):
        result_of(read)


def test_an_objects_own_equality_and_truth_are_not_guessed():
    zero, settings = Fraction(0), types.SimpleNamespace()
    with pytest.raises(cp.CompileError, match="'=='"):
        result_of(cp.kernel(lambda out: out.fill(out[0] == zero)))
    with pytest.raises(cp.CompileError, match=r"take bool\(\) of it"):
        result_of(cp.kernel(lambda out: out.fill(1 if zero else 2)))
    assert result_of(cp.kernel(lambda out: out.fill(1 if settings else 2))) == 1
    other_zero, mode = Fraction(0), enum.Enum("Mode", "FAST EXACT")
    with pytest.raises(cp.CompileError, match="compare them before the launch"):
        result_of(cp.kernel(lambda out: out.fill(zero == other_zero)))
    assert result_of(cp.kernel(lambda out: out.fill(3 if mode.FAST == mode.EXACT else 4))) == 4


@pytest.mark.parametrize("function", [cp.zeros, np.linalg.eig, np.loadtxt])
def test_a_librarys_host_function_is_refused_by_name(function):
    @cp.kernel
    def read(out):
        function(out)

    with pytest.raises(cp.CompileError, match=f"{function.__name__}' is not available"):
        result_of(read)


def test_an_unbound_name_in_a_helper_shows_the_chain_of_calls():
    def broken():
        return nope  # noqa: F821

    @cp.kernel
    def caller(out):
        out[0] = broken()

    with pytest.raises(cp.CompileError, match=r"(?s)nope.*\^.*caller") as caught:
        result_of(caller)
    assert (caught.value.filename, caught.value.lineno) == (__file__, line_of(broken, "nope"))


def test_templates_bind_free_names():
    def apply(out):
        out[0] = F(LEVEL)  # noqa: F821

    squared = cp.compile(cp.template([(lambda x: x * x, "F"), (5, "LEVEL")])(apply))
    negated = cp.compile(cp.template({"F": np.negative})(apply))
    assert (result_of(squared), result_of(negated)) == (25, -1)
    with pytest.raises(TypeError, match="value and then its name"):
        cp.template([("N", 2)])
    with pytest.raises(ValueError, match="only free names"):
        cp.template([(2, "out")])(apply)


def test_listed_helpers_are_found_by_name():
    def define_first():
        def first():
            return second() + 1  # noqa: F821

        return first

    def define_second():
        def second():
            return 10

        return second

    def read(out):
        out[0] = first()  # noqa: F821

    assert result_of(cp.compile([read, define_first(), define_second()])) == 11


def test_a_kernel_is_also_a_helper():
    @cp.kernel
    def fill(out, value):
        out[0] = value

    @cp.kernel
    def outer(out):
        fill(out, 6)

    assert result_of(outer) == 6


def test_defaults_are_never_stale():
    def level(first=1, *, second=10):
        return first + second

    @cp.kernel
    def read(out, third=100, *, fourth=1000):
        out[0] = level() + third + fourth

    assert result_of(read) == 1111
    level.__kwdefaults__["second"] = 20
    assert result_of(read) == 1121
    level.__defaults__ = (2,)
    assert result_of(read) == 1122
    read.py_func.__kwdefaults__["fourth"] = 2000
    assert result_of(read) == 2122
    read.py_func.__defaults__ = (200,)
    assert result_of(read) == 2222
    level.__defaults__ = None
    with pytest.raises(cp.CompileError, match="removed"):
        result_of(read)


def test_annotations_are_never_stale():
    def narrowed(v: cp.int64) -> cp.int64:
        return v

    @cp.kernel
    def read(out):
        out[0] = narrowed(cp.int64(65536 + 256 + 1))

    assert result_of(read) == 65793
    narrowed.__annotations__["return"] = cp.int16
    assert result_of(read) == 257
    narrowed.__annotations__ = {"return": "int8"}
    assert result_of(read) == 1


def test_a_parameters_type_is_not_a_global_of_the_same_name():
    def make(Real):
        def halved(v: Real):
            v = v / 2
            return v

        return halved

    assert cp.jit(make(cp.float64))(0.2) == 0.1


def test_the_members_and_defaults_of_a_class_are_never_stale():
    Pair = collections.namedtuple("Pair", "a b", defaults=[1])
    start = 10

    @dataclasses.dataclass
    class Box:
        size: int = dataclasses.field(default_factory=lambda: start)
        fixed = staticmethod(lambda: 100)
        computed = property(lambda self: 1000)

    @cp.kernel
    def read(out):
        out[0] = Pair(0).b + Box().size + Box.fixed() + Box().computed

    assert result_of(read) == 1111
    Pair.__new__.__defaults__ = (2,)
    assert result_of(read) == 1112
    start = 20
    assert result_of(read) == 1122
    Box.fixed = staticmethod(lambda: 200)
    assert result_of(read) == 1222
    Box.computed = property(lambda self: 2000)
    assert result_of(read) == 2222


def test_an_instance_that_hides_a_class_attribute_is_refused():
    @dataclasses.dataclass
    class Box:
        size: int
        scale = 1

    box = Box(1)

    @cp.kernel
    def read(out):
        out[0] = box.scale

    box.note = "harmless"
    assert result_of(read) == 1
    box.scale = 2
    with pytest.raises(cp.CompileError, match="its own 'scale'"):
        result_of(read)


def test_a_kernel_lets_go_of_the_arrays_of_old_closures():
    @cp.kernel
    def apply(functions, x):
        x[cp.idx] = functions[0](x[cp.idx])

    def step():
        table = np.ones(2)
        apply(1)((lambda value: value + table[0],), x)
        return weakref.ref(table)

    x = np.zeros(1)
    tables = [step() for _ in range(20)]
    gc.collect()
    assert (x[0], sum(table() is not None for table in tables)) == (20, 16)
