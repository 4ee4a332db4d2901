"""The kernel language's numbers, written from its rules and sharing no code with the compiler.

`bool`, `int` and `float` stand for bool, int64 and Python's own float. Every other type is a subclass of one.
"""

import math
import operator
from fractions import Fraction

import numpy as np


class Integer(int):
    low, high = 0, 0


class Float(float):
    digits, least_exponent, most_exponent = 0, 0, 0


def _integer(name, low, high):
    return type(name, (Integer,), {"low": low, "high": high})


def _float(name, digits, most):
    return type(name, (Float,), {"digits": digits, "least_exponent": 3 - most, "most_exponent": most})


TYPES = {
    "bool": bool,
    **{f"int{n}": _integer(f"int{n}", -(2 ** (n - 1)), 2 ** (n - 1) - 1) for n in (8, 16, 32)},
    "int64": int,
    **{f"uint{n}": _integer(f"uint{n}", 0, 2**n - 1) for n in (8, 16, 32, 64)},
    "float16": _float("float16", 11, 16),
    "bfloat16": _float("bfloat16", 8, 128),
    "float32": _float("float32", 24, 128),
    "float64": _float("float64", 53, 1024),
    "float": float,
}
uint64, float32, float64 = TYPES["uint64"], TYPES["float32"], TYPES["float64"]
LEAST, MOST = -(2**63), 2**63 - 1


def _join(a, b):
    if a is b:
        return a
    if issubclass(a, int) and issubclass(b, int):
        return uint64 if uint64 in (a, b) else int
    sized = [kind for kind in (a, b) if issubclass(kind, Float)]
    if len(sized) == 2:
        return float64 if float64 in sized else float32
    return sized[0] if sized else float


# The type of a name that holds either, and the type of their sum.
JOINED = {(a, b): _join(a, b) for a in TYPES.values() for b in TYPES.values()}
PROMOTED = {pair: _join(kind, int) for pair, kind in JOINED.items()}


def limits(kind):
    return (LEAST, MOST) if kind is int else (kind.low, kind.high)


def _wrap(kind, value):
    low, high = limits(kind)
    return kind(value if low <= value <= high else (value - low) % (high - low + 1) + low)


def _to_odd(rounded, error):
    """The neighbour of `rounded + error` whose last bit is set, which may safely be rounded again."""
    if error == 0 or math.frexp(rounded)[0] * 2**53 % 2 == 1:
        return rounded
    return math.nextafter(rounded, math.copysign(math.inf, error))


def _nearest(kind, value):
    if kind is float or kind is float64:
        return kind(value)
    if isinstance(value, int):
        value = _to_odd(float(value), value - int(float(value)))
    if not math.isfinite(value):
        return kind(value)
    exponent = math.frexp(value)[1]
    if exponent > kind.most_exponent:
        return kind(math.copysign(math.inf, value))
    scale = max(exponent, kind.least_exponent) - kind.digits
    size = math.ldexp(round(math.ldexp(abs(value), -scale)), scale)
    return kind(math.copysign(math.inf if math.frexp(size)[1] > kind.most_exponent else size, value))


def convert(kind, value):
    if type(value) is kind:
        return value
    if kind is bool:
        return value != 0
    if issubclass(kind, float):
        return _nearest(kind, value)
    if isinstance(value, int):
        return _wrap(kind, value)
    low, high = limits(kind)
    return kind(0 if math.isnan(value) else max(low, min(high, value)))


def _quiet(ufunc):
    """NumPy's function, computed in the given float type."""

    def apply(kind, a, b):
        dtype = np.float64 if kind in (float, float64) else np.float32
        with np.errstate(all="ignore"):
            return float(ufunc(dtype(a), dtype(b)))

    return apply


def _binary(on_integers, on_floats=None):
    def apply(a, b):
        if type(a) is int is type(b) and LEAST <= (exact := on_integers(a, b)) <= MOST:
            return exact
        kind = PROMOTED[type(a), type(b)]
        if kind is int or kind is uint64:
            return _wrap(kind, on_integers(a, b))
        a, b = convert(kind, a), convert(kind, b)
        return _nearest(kind, on_floats(kind, a, b) if on_floats else on_integers(a, b))

    return apply


add = _binary(operator.add)
subtract = _binary(operator.sub)
multiply = _binary(operator.mul)
floor_divide = _binary(operator.floordiv, _quiet(np.floor_divide))
modulo = _binary(operator.mod, _quiet(np.remainder))
fmod = _binary(None, _quiet(np.fmod))


def _inexact(kind):
    return kind if issubclass(kind, float) else float


def divide(a, b):
    kind = _inexact(PROMOTED[type(a), type(b)])
    a, b = convert(kind, a), convert(kind, b)
    return _nearest(kind, a / b if b else a * math.copysign(math.inf, b))


def power(base, exponent):
    """Of floats only squares are generated, since other powers are not exactly rounded."""
    if isinstance(base, float):
        return multiply(base, base)
    if exponent < 0:
        raise ValueError("negative power")
    return _wrap(PROMOTED[type(base), type(exponent)], pow(base, exponent, 2**64))


def _bitwise(apply):
    return lambda a, b: convert(JOINED[type(a), type(b)], apply(a, b))


def _shift(apply):
    return lambda a, count: _wrap(PROMOTED[type(a), int], apply(a, min(count, 64)))


bit_and, bit_or, bit_xor = _bitwise(operator.and_), _bitwise(operator.or_), _bitwise(operator.xor)
shift_left, shift_right = _shift(operator.lshift), _shift(operator.rshift)


def invert(a):
    return not a if type(a) is bool else _wrap(type(a), ~a)


def negate(a):
    return _wrap(PROMOTED[type(a), int], -a) if isinstance(a, int) else type(a)(-a)


def absolute(a):
    return _wrap(PROMOTED[type(a), int], abs(a)) if isinstance(a, int) else type(a)(abs(a))


def _comparison(relation):
    def apply(a, b):
        if isinstance(a, int) and isinstance(b, int):
            return relation(a, b)
        kind = PROMOTED[type(a), type(b)]
        return relation(convert(kind, a), convert(kind, b))

    return apply


less, at_most, equal = _comparison(operator.lt), _comparison(operator.le), _comparison(operator.eq)
greater, at_least, unequal = _comparison(operator.gt), _comparison(operator.ge), _comparison(operator.ne)


def minimum(a, b):
    if type(a) is type(b):
        return b if b < a else a
    return convert(JOINED[type(a), type(b)], b if less(b, a) else a)


def maximum(a, b):
    if type(a) is type(b):
        return b if b > a else a
    return convert(JOINED[type(a), type(b)], b if greater(b, a) else a)


def square_root(a):
    kind = _inexact(type(a))
    return _nearest(kind, math.nan if a < 0 else math.sqrt(convert(kind, a)))


def to_integer(rounding):
    return lambda a: convert(int, float(rounding(a)) if math.isfinite(a) else a)


def _multiply_add(kind, a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)):
        return kind(a * b + c)
    if not math.isfinite(c):
        return kind(c)
    if kind is float32:
        total = a * b + c
        return _nearest(kind, _to_odd(total, math.fsum((a * b, c, -total))))
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return kind(exact if exact else a * b + c)
    except OverflowError:
        return kind(math.inf if exact > 0 else -math.inf)


def _fuses(term, kind):
    if len(term) == 1:
        return False
    own = PROMOTED[type(term[0]), type(term[1])]
    return own is kind if kind is float32 else kind in (float, float64) and own in (float, float64)


def fused_sum(operation, left, right):
    """Adds or subtracts two terms, each a tuple of one or two factors, with the left product fused first."""
    first, second = (multiply(*term) if len(term) == 2 else term[0] for term in (left, right))
    kind = PROMOTED[type(first), type(second)]
    sign = -1 if operation is subtract else 1
    if _fuses(left, kind):
        return _multiply_add(
            kind, convert(kind, left[0]), convert(kind, left[1]), sign * convert(kind, second)
        )
    if _fuses(right, kind):
        return _multiply_add(
            kind, sign * convert(kind, right[0]), convert(kind, right[1]), convert(kind, first)
        )
    return operation(first, second)
