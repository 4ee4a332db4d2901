"""The two sets of number rules: which type an operation has, and which a name has where paths meet."""

from typing import NamedTuple

import arithmetic
from arithmetic import DOUBLES, FORMATS, LIMITS, UndefinedError, fits, is_exact

NARROW = ("int8", "uint8", "int16", "uint16")
SIZED = ("int32", "uint32", "int64", "uint64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
NARROW_FLOATS = ("float16", "bfloat16", "float32")
ADAPTING = ("int", "small", "float")
_HOLDERS = {
    **dict.fromkeys(("bool", "int8", "uint8"), frozenset(NARROW_FLOATS)),
    **dict.fromkeys(("int16", "uint16", *NARROW_FLOATS), frozenset({"float32"})),
}
BITWISE, SHIFTS = ("&", "|", "^"), ("<<", ">>")


class Number(NamedTuple):
    """What is known of a number at compile time."""

    kind: str
    values: tuple = ()  # Its value, if it is a constant.
    holders: frozenset = frozenset()  # Where paths have met: the types that hold all that it can be.
    is_raw: bool = False  # Paths have met, and the reference has yet to convert it.

    @property
    def is_constant(self):
        return bool(self.values)

    def held_by(self):
        """Those of `uint32` and the narrow floats that hold it exactly."""
        if not self.values:
            return self.holders | _HOLDERS.get(self.kind, frozenset())
        (value,) = self.values
        holders = {
            kind
            for kind in NARROW_FLOATS
            if (type(value) is float or abs(value) < 2**53) and is_exact(kind, value)
        }
        return frozenset(holders | ({"uint32"} if self.kind == "int" and fits("uint32", value) else set()))

    def in_loop(self):
        """Its type at the head of a loop that assigns it. A sum that starts at 0 must not become modular."""
        return Number(
            self.kind, (), self.held_by() - {"uint32"} if self.kind in ADAPTING else frozenset(), self.is_raw
        )


def constant(kind, value):
    return Number(kind, (value,))


def _wider_float(a, b):
    return a if a == b else "float64" if "float64" in (a, b) else "float32"


def _float_with_integer(real, integer):
    """NumPy's promotion."""
    if integer in SIZED:
        return "float64"
    return _wider_float(real, "float32") if integer in ("int16", "uint16") else real


def _holding(a, b):
    """The narrowest integer type that holds two others."""
    if "bool" in (a, b):
        return a if b == "bool" else b
    return next(kind for kind in NARROW + SIZED if all(fits(kind, end) for end in LIMITS[a] + LIMITS[b]))


class PythonRules:
    """CPython's with NumPy 2."""

    name = "python"
    reports_overflow = True
    converts_integer_operands = False
    negates_before_widening = False
    extremes_ignore_nan = False

    def _is_modular(self, a, b):
        return a.kind == "uint32" and (
            b.kind in ("uint32", "uint16", "uint8", "bool") or "uint32" in b.held_by()
        )

    def _integer(self, a, b):
        kinds = (a.kind, b.kind)
        if "uint64" in kinds:
            return "uint64"
        if self._is_modular(a, b) or self._is_modular(b, a):
            return "uint32"
        if a.kind in SIZED or b.kind in SIZED:
            return "int64"
        return "int" if {"int", "bool"}.issuperset(kinds) else "small"

    def _real(self, a, b):
        """The type of an operation on two kinds that gives a float."""
        if a in LIMITS:
            a, b = b, a
        if a == "float" or a in LIMITS:
            return "float64" if a in SIZED or b in SIZED else b if b in FORMATS else "float"
        if b in LIMITS:
            return _float_with_integer(a, b)
        return a if b == "float" else _wider_float(a, b)

    def _shifted(self, a, count):
        kind = self._integer(a, count)
        return "int64" if kind == "uint64" != a.kind else kind

    def binary(self, symbol, a, b):
        if symbol == "/" or a.kind in FORMATS or b.kind in FORMATS:
            return self._real(a.kind, b.kind)
        if symbol in SHIFTS:
            return self._shifted(a, b)
        return a.kind if symbol in BITWISE and a.kind == b.kind else self._integer(a, b)

    def compared(self, a, b):
        """The type in which two numbers are compared; None for integers, which are compared exactly."""
        return None if a.kind in LIMITS and b.kind in LIMITS else self._real(a.kind, b.kind)

    def unary(self, name, a):
        if a.kind in FORMATS:
            return "float" if name == "float" else a.kind
        if name in ("sqrt", "float"):
            return "float"
        if name == "int":
            if a.kind == "uint64":
                raise UndefinedError("a Python int that may not fit int64")
            return "int"
        return a.kind if name == "~" or (name == "abs" and a.kind in UNSIGNED) else self._integer(a, a)

    def joined(self, a, b):
        if a.kind == b.kind:
            return a.kind
        if a.kind in LIMITS and b.kind in LIMITS:
            is_narrow = {a.kind, b.kind} <= {"bool", *NARROW} and _holding(a.kind, b.kind) in NARROW
            return _holding(a.kind, b.kind) if is_narrow else self._integer(a, b)
        for narrow, other in ((a, b), (b, a)):
            if narrow.kind in NARROW_FLOATS and other.kind in ADAPTING:
                return narrow.kind if narrow.kind in other.held_by() else "float"
        return self._real(a.kind, b.kind)

    def operation(self, symbol, kind):
        is_checked = symbol == "**" and kind in ("int", "small", "int64")
        return arithmetic.checked_power if is_checked else arithmetic.binary(symbol, kind)

    def conversion(self, kind):
        return arithmetic.conversion(kind)

    def to_integer(self, whole):
        """What `int` and its kin make of a whole float, an infinity or a nan."""
        return arithmetic.checked_integer(whole)


def _sized(kind):
    return {"int": "int64", "float": "float64"}.get(kind, kind)


def _refuse_mixed_signs(a, b):
    kinds = {a.kind, b.kind}
    if "uint64" in kinds and any(kind in LIMITS and LIMITS[kind][0] < 0 for kind in kinds):
        raise UndefinedError("Numba goes through float64")


class NumbaRules(PythonRules):
    """Those of `numba.njit`, to whose typing a test pins them. It has no 16-bit floats, so those promote as in NumPy."""

    name = "numba"
    reports_overflow = False
    converts_integer_operands = True
    negates_before_widening = True

    def _integer(self, a, b):
        return "uint64" if a.kind in UNSIGNED and b.kind in UNSIGNED else "int64"

    def _real(self, a, b):
        a, b = sorted((_sized(a), _sized(b)), key=lambda kind: kind in LIMITS)
        if a in LIMITS or b == "uint16":
            return "float64"
        return _float_with_integer(a, b) if b in LIMITS else _wider_float(a, b)

    def binary(self, symbol, a, b):
        if symbol == "/" or a.kind in FORMATS or b.kind in FORMATS:
            keeps_base = symbol == "**" and a.kind in NARROW_FLOATS and b.kind in LIMITS
            return a.kind if keeps_base else self._real(a.kind, b.kind)
        if symbol in BITWISE and a.kind == b.kind == "bool":
            return "bool"
        return self._integer(a, a if symbol in SHIFTS else b)

    def unary(self, name, a):
        kind = _sized(a.kind)
        if kind in FORMATS:
            return "float64" if name == "float" and kind != "float32" else kind
        if name in ("sqrt", "float"):
            return "float64"
        if kind == "bool":
            return {"~": "bool", "abs": "int8"}.get(name, "int64")
        return kind if name in ("abs", "int") else self._integer(a, a)

    def joined(self, a, b):
        if a.kind == b.kind:
            return a.kind
        _refuse_mixed_signs(a, b)
        a, b = sorted((_sized(a.kind), _sized(b.kind)), key=lambda kind: kind in LIMITS)
        if a in FORMATS:
            return _float_with_integer(a, b) if b in LIMITS else _wider_float(a, b)
        return _holding(a, b)

    def operation(self, symbol, kind):
        return arithmetic.binary(symbol, kind)

    def to_integer(self, whole):
        return self.conversion("int")(whole if whole == whole else float("-inf"))


def _defined_if(is_defined, function):
    def apply(*operands):
        if not is_defined(*operands):
            raise UndefinedError("Numba's answer is undefined, or a fault that cudapy does not copy")
        return function(*operands)

    return apply


class KernelRules(NumbaRules):
    """Numba's rules, as `cuda.jit` has them."""

    name = "cuda"
    extremes_ignore_nan = True


class NjitRules(NumbaRules):
    """Numba's rules, only as far as `numba.njit` itself keeps to them."""

    name = "njit"

    def compared(self, a, b):
        _refuse_mixed_signs(a, b)
        return super().compared(a, b)

    def operation(self, symbol, kind):
        function = super().operation(symbol, kind)
        if symbol in SHIFTS:
            return _defined_if(lambda _, count: count < 64, function)
        if symbol in ("//", "%"):
            return _defined_if(lambda a, b: abs(a) < 2**63 and 0 < abs(b) < 2**63, function)
        return function

    def conversion(self, kind):
        if kind in FORMATS or kind == "bool":
            return super().conversion(kind)
        return _defined_if(lambda x: type(x) is not float or fits(kind, x), super().conversion(kind))


def join(rules, a, b):
    if a == b and repr(a.values) == repr(b.values):
        return a
    kind = rules.joined(a, b)
    if kind == "uint64" and any(value < 0 for value in a.values + b.values):
        raise UndefinedError("a negative constant joins a uint64")
    if any(side.kind == "uint64" and side.is_raw for side in (a, b)) and kind != "uint64":
        raise UndefinedError("a join after one that wrapped")
    is_raw = any(side.is_raw or changes_value(side.kind, kind) for side in (a, b))
    return Number(kind, (), a.held_by() & b.held_by() if kind in ADAPTING else frozenset(), is_raw)


def changes_value(source, target):
    """Whether a conversion has anything to do, on plain Python numbers."""
    if source == target or target in DOUBLES:
        return source in LIMITS and target in FORMATS
    if source in LIMITS and target in LIMITS:
        return not all(fits(target, end) for end in LIMITS[source])
    return not (target == "float32" and source in NARROW_FLOATS)


RULES = {rules.name: rules for rules in (PythonRules(), NumbaRules(), KernelRules(), NjitRules())}
