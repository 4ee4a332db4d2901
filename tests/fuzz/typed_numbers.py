"""Translates operations on numbers to Python text that computes what a set of rules says."""

import ast
import functools
import math
import operator
from typing import NamedTuple

import arithmetic
from arithmetic import DOUBLES, EXACT, FORMATS, LIMITS, UndefinedError, fits
from rules import BITWISE, SHIFTS, Number, changes_value, constant, join

RELATIONS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_MOST_CONSTANT_BITS = 500


class Code(NamedTuple):
    text: str
    type: tuple


class Items(NamedTuple):
    """The type of a tuple."""

    items: tuple
    fields: tuple = ()


class Struct(NamedTuple):
    """The type of a record or a dataclass, whose fields are all sized."""

    fields: tuple
    kinds: tuple
    name: str = ""


class ArrayOf(NamedTuple):
    element: tuple
    shape: tuple  # The type of each extent.


def _is_huge(number):
    return number.kind == "int" and not all(fits("int", value) for value in number.values)


def _require_numbers(*codes):
    if not all(isinstance(code.type, Number) for code in codes):
        raise UndefinedError("arithmetic on an aggregate")


def _is_beyond_for_fmax(relation, convert, second, first):
    """Anything is beyond a nan, and -0 is less than +0."""
    keys = [(each, math.copysign(1, each)) for each in map(convert, (second, first))]
    return math.isnan(first) or (not math.isnan(second) and relation(*keys))


class Numbers:
    def __init__(self, rules, fma):
        self.rules, self.fma = rules, fma
        self.names = {}
        self._name_of = {}

    def refer(self, thing):
        """The name by which translated code reaches a function."""
        if thing not in self._name_of:
            self._name_of[thing] = name = f"_{len(self._name_of)}"
            self.names[name] = thing
        return self._name_of[thing]

    def apply(self, function, kind, *operands):
        text = f"{self.refer(function)}({', '.join([operand.text for operand in operands])})"
        if all(operand.type.is_constant for operand in operands):
            try:
                return Code(text, constant(kind, function(*(one.type.values[0] for one in operands))))
            except (ArithmeticError, ValueError):
                pass
        return Code(text, Number(kind))

    def join(self, a, b):
        if isinstance(a, Number) and isinstance(b, Number):
            if _is_huge(a) or _is_huge(b):
                raise UndefinedError("a constant that needs more than 64 bits")
            return join(self.rules, a, b)
        if isinstance(a, Items) and isinstance(b, Items):
            pairs = zip(a.items, b.items, strict=True)
            return Items(tuple(self.join(*pair) for pair in pairs), a.fields)
        if a != b:
            raise UndefinedError("types that do not join")
        return a

    def settled(self, text, type_):
        """Values are converted where they are read, and not where their paths meet."""
        if isinstance(type_, Number) and type_.is_raw:
            return Code(
                f"{self.refer(arithmetic.conversion(type_.kind))}({text})", type_._replace(is_raw=False)
            )
        return Code(text, type_)

    def cast(self, kind, code):
        _require_numbers(code)
        if _is_huge(code.type) and kind in LIMITS:
            raise UndefinedError("a constant that needs more than 64 bits")
        if changes_value(code.type.kind, kind):
            return self.apply(self.rules.conversion(kind), kind, code)
        return Code(code.text, code.type._replace(kind=kind) if code.type.is_constant else Number(kind))

    def stored(self, kind, code):
        is_checked = self.rules.reports_overflow and code.type.kind == "int" and kind in LIMITS
        if is_checked and kind != "bool" and changes_value("int", kind):
            if code.type.is_constant and not fits(kind, code.type.values[0]):
                raise UndefinedError("a constant that does not fit")
            return self.apply(arithmetic.checked(kind), kind, code)
        return self.cast(kind, code)

    def _exactly(self, symbol, a, b):
        if symbol in ("**", "<<") and not 0 <= b.type.values[0] * a.type.values[0].bit_length() < 4000:
            raise UndefinedError("a constant power that is negative or vast")
        result = self.apply(EXACT[symbol], "int", a, b)
        if any(value.bit_length() > _MOST_CONSTANT_BITS for value in result.type.values):
            raise UndefinedError("a vast constant")
        return result

    def _on_integers(self, symbol, kind, a, b):
        if (
            all(side.type.is_constant and side.type.kind in ("int", "bool") for side in (a, b))
            and kind != "bool"
        ):
            return self._exactly(symbol, a, b)
        if _is_huge(a.type) or _is_huge(b.type):
            raise UndefinedError("a constant that needs more than 64 bits")
        if b.type.is_constant and symbol == "**" and b.type.values[0] < 0:
            raise UndefinedError("a constant negative power")
        if b.type.is_constant and symbol == "<<" and kind == "uint32" and b.type.values[0] >= 32:
            raise UndefinedError("a constant shift that empties a uint32")
        if self.rules.converts_integer_operands and symbol in ("//", "%"):
            a, b = self.cast(kind, a), self.cast(kind, b)
        return self.apply(self.rules.operation(symbol, kind), kind, a, b)

    def binary(self, symbol, a, b):
        _require_numbers(a, b)
        kind = self.rules.binary(symbol, a.type, b.type)
        if kind in LIMITS:
            return self._on_integers(symbol, kind, a, b)
        if symbol in BITWISE + SHIFTS or (symbol == "**" and b.type != constant("int", 2)):
            raise UndefinedError("of a float's powers only the square is exactly rounded")
        if symbol == "**":
            multiply = arithmetic.binary("*", kind)
            return self.apply(lambda x: multiply(x, x), kind, self.cast(kind, a))
        return self.apply(self.rules.operation(symbol, kind), kind, self.cast(kind, a), self.cast(kind, b))

    def fused(self, symbol, terms, factors):
        """`factors` has, for each of the two terms, the operands of its product if that may be fused."""
        kind = self.rules.binary(symbol, terms[0].type, terms[1].type)
        same = ("float32",) if kind == "float32" else DOUBLES if kind in DOUBLES else ()
        multiply_add = arithmetic.multiply_add_32 if kind == "float32" else arithmetic.multiply_add_64
        sign = -1.0 if symbol == "-" else 1.0
        if self.fma and factors[0] and terms[0].type.kind in same:
            operands = [self.cast(kind, one) for one in (*factors[0], terms[1])]
            return self.apply(lambda a, b, c: multiply_add(a, b, sign * c), kind, *operands)
        if self.fma and factors[1] and terms[1].type.kind in same:
            operands = [self.cast(kind, one) for one in (terms[0], *factors[1])]
            return self.apply(lambda c, a, b: multiply_add(sign * a, b, c), kind, *operands)
        return self.binary(symbol, *terms)

    def unary(self, name, a):
        _require_numbers(a)
        if a.type.is_constant and a.type.kind == "int" and name != "sqrt":
            return self.apply({"-": operator.neg, "~": operator.invert, "abs": abs}[name], "int", a)
        kind = self.rules.unary(name, a.type)
        if name == "~" and kind in FORMATS:
            raise UndefinedError("the bits of a float")
        if kind in FORMATS:
            return self.apply(arithmetic.unary(name, kind), kind, self.cast(kind, a))
        is_narrow = self.rules.negates_before_widening and a.type.kind != "bool"
        return self.apply(arithmetic.unary(name, a.type.kind if is_narrow else kind), kind, a)

    def rounded(self, name, a):
        if a.type.kind in LIMITS:
            stays_exact = a.type.is_constant and a.type.kind == "int"
            return a if stays_exact else self.cast(self.rules.unary("int", a.type), a)
        result = self.apply(arithmetic.rounding(name, self.rules.to_integer), "int", a)
        if a.type.is_constant and not (result.type.is_constant and fits("int", a.type.values[0])):
            raise UndefinedError("a constant that is no 64-bit integer")
        return result

    def comparison(self, relation, a, b):
        """A function of the two values, as they are."""
        kind = self.rules.compared(a, b)
        if kind is None or a.kind == b.kind:
            return relation
        convert = arithmetic.conversion(kind)
        return lambda x, y: relation(convert(x), convert(y))

    def compare(self, relation, a, b):
        _require_numbers(a, b)
        return self.apply(self.comparison(relation, a.type, b.type), "bool", a, b)

    def extreme(self, relation, a, b):
        """`min` or `max`, which keep their first argument unless the second is beyond it."""
        joined = self.join(a.type, b.type)
        is_beyond, convert = self.comparison(relation, b.type, a.type), arithmetic.conversion(joined.kind)
        if self.rules.extremes_ignore_nan and {a.type.kind, b.type.kind} <= {*DOUBLES, *FORMATS}:
            is_beyond = functools.partial(_is_beyond_for_fmax, relation, convert)
        result = self.apply(lambda x, y: convert(y if is_beyond(y, x) else x), joined.kind, a, b)
        return result if result.type.is_constant else Code(result.text, joined._replace(is_raw=False))
