"""Random expressions. Their types are what the generator aims at; `translation` works out what they are."""

import dataclasses
import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from arithmetic import FORMATS, LIMITS
from rules import Number, PythonRules
from tree import expression

# "int64" stands for Python's integers too.
INTEGERS = tuple(name for name in LIMITS if name not in ("int", "small"))
FLOATS = tuple(FORMATS)
TYPES = INTEGERS + FLOATS
SMALL = (0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 64)
EDGES = (
    127,
    128,
    255,
    256,
    65535,
    10**6,
    2**24 + 1,
    2**25,
    2**30,
    2**31 - 9,
    2**31 - 1,
    2**31,
    2**32 - 1,
    2**32,
    2**53 + 1,
    2**62,
    2**63 - 1,
)
REALS = (0.0, 0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.3, 100.0, 1e-3, 1e-7, 3e4)
RELATIONS = ("<", "<=", ">", ">=", "==", "!=")


@functools.cache
def promoted(a, b, symbol="+"):
    kind = PythonRules().binary(symbol, *(Number("int" if side == "int64" else side) for side in (a, b)))
    return kind if kind in TYPES else "int64"


@functools.cache
def _pairs_that_give(kind, types, symbol):
    names = sorted({*types, kind, "int64", "float"} - set(FLOATS if symbol == "&" else ()))
    return [(a, b) for a in names for b in names if promoted(a, b, symbol) == kind] or [(kind, kind)]


class ArrayName(NamedTuple):
    name: str
    dtype: str
    rank: int
    own: tuple = ()  # For each axis, the name of the index that this thread has to itself, or None.


class Helper(NamedTuple):
    name: str
    result: str
    parameters: tuple  # Their types.
    passed: tuple  # The caller's names that it also takes.


@dataclass(frozen=True)
class Style:
    """What one kernel is made of. Varying the mixture finds more than one mixture of everything would."""

    types: tuple
    depth: int
    risk: float  # How often a choice may fail a check.
    divergence: float  # How often a loop's course depends on the thread.
    weights: dict = field(default_factory=dict)  # For each form, drawn at its first use.


@dataclass(frozen=True)
class Scope:
    uniform: tuple = ()  # Small int64 names, the same in all threads.
    varying: tuple = ()
    values: tuple = ()  # Pairs of a name and its type.
    variables: tuple = ()  # Those that may be assigned.
    readable: tuple = ()
    private: tuple = ()  # Arrays that the thread may use at any index.
    owned: tuple = ()  # Arrays that it may use at its own index.
    helpers: tuple = ()
    counters: str = ""  # The atomic operation on `hits`.
    in_loop: bool = False
    result: str | None = None

    def plus(self, **more):
        return dataclasses.replace(self, **{name: (*getattr(self, name), *more[name]) for name in more})

    def with_uniform_values(self):
        return Scope(uniform=self.uniform)


def integer(value):
    return expression("int64", str(value))


def _int(text, *children):
    return expression("int64", text, *children)


class Expressions:
    def __init__(self, rng, style, room):
        self.rng, self.style = rng, style
        self.room = room  # How many more forms may be picked before only the smallest are.

    def chance(self, probability):
        return self.rng.random() < probability

    def risks(self):
        return self.chance(self.style.risk)

    def pick(self, forms, *arguments):
        """The result of one of the forms that applies. They map to their usual weights."""
        self.room -= 1
        for form in forms:
            if form not in self.style.weights:
                self.style.weights[form] = self.rng.choice((0.05, 1, 1, 3))
        weights = [weight * self.style.weights[form] for form, weight in forms.items()]
        while True:
            if node := self.rng.choices(list(forms), weights)[0](*arguments):
                return node

    def some_type(self, among=TYPES):
        return self.rng.choice([name for name in self.style.types if name in among] or list(among))

    def operand_types(self, kind, symbol):
        return (
            (kind, kind)
            if self.chance(0.5)
            else self.rng.choice(_pairs_that_give(kind, self.style.types, symbol))
        )

    # Integers that are mostly small, of the sort that range analysis follows.

    def extent(self, array, axis):
        return _int(f"len({array.name})" if axis == 0 and self.chance(0.5) else f"{array.name}.shape[{axis}]")

    def small_leaf(self, scope):
        arrays = scope.readable + scope.owned
        if arrays and self.chance(0.1):
            array = self.rng.choice(arrays)
            return self.extent(array, self.rng.randrange(array.rank))
        if self.chance(0.25):
            return integer(self.rng.choice(SMALL) * self.rng.choice((1, 1, 1, -1)))
        return _int(self.rng.choice(scope.uniform + scope.varying * 2))

    def small(self, scope, depth=2):
        if depth <= 0 or self.room <= 0 or self.chance(0.2):
            return self.small_leaf(scope)
        forms = {self._offset: 4, self._scaled: 2, self._paired: 4, self._quotient: 2, self._bits: 1}
        forms |= {self._chosen_small: 1, self._loaded_small: 1, self._huge_between: 1}
        return self.pick(forms, scope, depth - 1)

    def _offset(self, scope, depth):
        text = self.rng.choice(("{0} + {1}", "{0} - {1}", "{1} - {0}"))
        return _int(text, self.small(scope, depth), integer(self.rng.choice(SMALL)))

    def _scaled(self, scope, depth):
        return _int(
            self.rng.choice(("{} * 2", "3 * {}", "{} * 4", "{} * -2", "-{}", "~{}", "abs({})")),
            self.small(scope, depth),
        )

    def _paired(self, scope, depth):
        text = self.rng.choice(("{} + {}", "{} + {}", "{} - {}", "{} * {}", "min({}, {})", "max({}, {})"))
        return _int(text, self.small(scope, depth), self.small(scope, depth))

    def divisor(self, scope, depth):
        if self.risks():
            return self.small(scope, depth)
        if self.chance(0.4):
            return _int(
                self.rng.choice(("max({}, 1)", "abs({}) + 1", "{} | 1")), self.small(scope, min(depth, 1))
            )
        return integer(self.rng.choice((1, 2, 2, 3, 4, 7, 8, 10, 32, -1, -2, -3)))

    def _quotient(self, scope, depth):
        return _int(
            self.rng.choice(("{} // {}", "{} % {}")), self.small(scope, depth), self.divisor(scope, depth)
        )

    def _bits(self, scope, depth):
        text = self.rng.choice(("{} & {}", "{} | {}", "{} ^ {}", "{} >> ({} & 3)", "{} << ({} & 3)"))
        return _int(text, self.small(scope, depth), self.small(scope, depth - 1))

    def _chosen_small(self, scope, depth):
        return _int(
            "{} if {} else {}",
            self.small(scope, depth),
            self.condition(scope, depth),
            self.small(scope, depth),
        )

    def _loaded_small(self, scope, depth):
        arrays = [array for array in scope.readable if array.name == "ids"]
        return arrays and _int("int({})", self.load(arrays[0], scope, depth))

    def _huge_between(self, scope, depth):
        """Leaves 32 bits, or wraps at some width, on the way to a small result."""
        texts = (
            "{0} * {1} % 37",
            "({0} + {1}) % 11",
            "{0} * {1} // {1}",
            "({0} - {1}) + {1}",
            "({0} + {1}) >> 28 & 15",
        )
        texts += (
            "int(int8({0} + {1}))",
            "int(uint8({0}))",
            "int32({0} * {1}) >> 27",
            "int(uint32({0}) >> 29)",
        )
        return _int(self.rng.choice(texts), self.small(scope, depth), integer(self.rng.choice(EDGES)))

    def position(self, array, axis, scope, depth):
        """An index that is likely to come near an edge."""
        own = array.own[axis] if array.own else None
        if own in scope.varying and self.chance(0.7):
            near = _int(own)
            if self.chance(0.3):
                return near
            near = _int(self.rng.choice(("{} + {}", "{} - {}")), near, self.nudge(scope))
        else:
            near = self.small(scope, depth)
        if self.risks() or (array.name == "table" and self.chance(0.8)):
            return near
        texts = ("min(max({0}, 0), {1} - 1)", "max(0, min({0}, {1} - 1))", "{0} % {1}", "({0} + {1}) % {1}")
        texts += (
            "{0} if 0 <= {0} < {1} else 0",
            "{1} - 1 - {0} % {1}",
            "{0} % {1} - {1}",
            "min(abs({0}), {1} - 1)",
        )
        if self.risks():
            texts = (
                "min(max({0}, 0), {1})",
                "{0} % ({1} + 1)",
                "min({0}, {1} - 1)",
                "{1} - {0} % {1}",
                "{0} % {1} - {1} - 1",
            )
        return _int(self.rng.choice(texts), near, self.extent(array, axis))

    def nudge(self, scope):
        return _int(scope.uniform[-1]) if self.chance(0.5) else integer(self.rng.choice((1, 1, 2, 3)))

    def element(self, array, indices):
        separator = "][" if self.chance(0.1) else ", "
        return expression(array.dtype, f"{array.name}[{separator.join(['{}'] * array.rank)}]", *indices)

    def load(self, array, scope, depth):
        return self.element(array, [self.position(array, axis, scope, depth) for axis in range(array.rank)])

    def own_element(self, array):
        return self.element(array, map(_int, array.own))

    def bounds_test(self, index, extent):
        """Whether `index` is in range, and now and then wrong by one."""
        texts = ("0 <= {0} < {1}", "{0} >= 0 and {0} < {1}", "not ({0} < 0 or {0} >= {1})", "{1} > {0} > -1")
        texts += ("-{1} <= {0} <= {1} - 1", "0 < {0} and {0} + 1 < {1}", "abs({0}) < {1}")
        if self.risks():
            texts = (
                "0 <= {0} <= {1}",
                "{0} < {1}",
                "{0} != {1}",
                "0 <= {0} or {0} < {1}",
                "-{1} - 1 <= {0} < {1}",
            )
            texts += ("not ({0} < 0 or {0} > {1})", "0 <= {0} and {0} - 1 < {1}")
        return self.rng.choice(texts).format(index, extent)

    def condition(self, scope, depth=1):
        if self.chance(0.7):
            text = f"{{}} {self.rng.choice(RELATIONS)} {{}}"
            return expression("bool", text, self.small(scope, depth), self.small(scope, depth - 1))
        return self.value("bool", scope, depth)

    # Values of any type.

    def constant(self, kind):
        if kind == "bool":
            return expression(kind, self.rng.choice(("True", "False")))
        pool = REALS if kind in FLOATS else self.rng.choice((SMALL, SMALL, EDGES))
        number = self.rng.choice(pool) * self.rng.choice((1, 1, -1))
        return expression(kind, repr(number) if kind in ("int64", "float") else f"{kind}({number})")

    def leaf(self, kind, scope):
        names = [name for name, other in scope.values + scope.variables if other == kind]
        if names and self.chance(0.7):
            return expression(kind, self.rng.choice(names))
        if self.chance(0.4):
            return self.constant(kind)
        return self._as(kind, self.small_leaf(scope))

    def value(self, kind, scope, depth=None):
        depth = self.style.depth if depth is None else depth
        if depth <= 0 or self.room <= 0:
            return (self.chance(0.4) and self._loaded(kind, scope, 0)) or self.leaf(kind, scope)
        forms = {
            self._loaded: 4,
            self._cast: 1,
            self._chosen: 1,
            self._extreme: 1,
            self._called: 2,
            self._guarded_load: 1,
        }
        if kind == "bool":
            forms |= {self._compared: 6, self._logical: 4, self._tested: 1}
        if kind in INTEGERS:
            forms |= {self._bitwise: 2}
        if kind in ("int64", "uint64", "uint32"):
            forms |= {
                self._arithmetic: 6,
                self._divided: 2,
                self._shifted: 2,
                self._power: 0.5,
                self._from_others: 2,
            }
        if kind in FLOATS:
            forms |= {
                self._arithmetic: 6,
                self._product_sum: 3,
                self._float_function: 2,
                self._float_remainder: 0.5,
            }
        return self.pick(forms, kind, scope, depth - 1)

    def _operands(self, kind, scope, depth, symbol="+"):
        return [self.value(side, scope, depth) for side in self.operand_types(kind, symbol)]

    def _as(self, kind, node):
        return node if node.kind == kind else expression(kind, f"{kind}({{}})", node)

    def _some_array(self, kind, arrays):
        matching = [array for array in arrays if array.dtype == kind]
        return self.rng.choice(matching if matching and self.chance(0.7) else arrays)

    def _loaded(self, kind, scope, depth):
        if scope.owned and self.chance(0.15):
            return self._as(kind, self.own_element(self._some_array(kind, scope.owned)))
        arrays = scope.readable + scope.private
        return arrays and self._as(kind, self.load(self._some_array(kind, arrays), scope, min(depth + 1, 2)))

    def _guarded_load(self, kind, scope, depth):
        if not scope.readable:
            return None
        array = self._some_array(kind, scope.readable)
        slots = [f"{{{axis}}}" for axis in range(array.rank)]
        tests = [
            f"({self.bounds_test(slot, f'{array.name}.shape[{axis}]')})" for axis, slot in enumerate(slots)
        ]
        text = f"{kind}({array.name}[{', '.join(slots)}]) if {' and '.join(tests)} else {{{array.rank}}}"
        return expression(kind, text, *(self.small(scope, 1) for _ in slots), self.value(kind, scope, depth))

    def _cast(self, kind, scope, depth):
        return self._as(kind, self.value(self.some_type(), scope, depth + 1))

    def _alternatives(self, kind, scope, depth):
        """Two values that are to be joined, now and then of two types."""
        if kind != "bool" and self.chance(0.3):
            return self._operands(kind, scope, depth)
        return [self.value(kind, scope, depth) for _ in range(2)]

    def _chosen(self, kind, scope, depth):
        first, second = self._alternatives(kind, scope, depth)
        if self.chance(0.2):
            return expression(kind, self.rng.choice(("{} or {}", "{} and {}")), first, second)
        if self.chance(0.1):
            # A constant index that is out of range would be refused at compile time.
            index = _int("n - {}" if self.risks() else "{} % 3", self.small(scope, 1))
            return expression(kind, "({}, {}, {})[{}]", first, second, self.constant(kind), index)
        return expression(kind, "{} if {} else {}", first, self.condition(scope, depth), second)

    def _extreme(self, kind, scope, depth):
        sides = self._alternatives(kind, scope, depth)
        return expression(kind, self.rng.choice(("min({}, {})", "max({}, {})")), *sides)

    def _called(self, kind, scope, depth):
        if not scope.helpers:
            return None
        helper = self.rng.choice(scope.helpers)
        text = f"{helper.name}({', '.join(['{}'] * len(helper.parameters) + list(helper.passed))})"
        arguments = [
            self.small(scope, 1),
            *(self.value(other, scope, depth) for other in helper.parameters[1:]),
        ]
        return self._as(kind, expression(helper.result, text, *arguments))

    def _compared(self, kind, scope, depth):
        count = self.rng.choice((2, 2, 2, 3))
        text = "{}" + "".join(f" {self.rng.choice(RELATIONS)} {{}}" for _ in range(count - 1))
        return expression(kind, text, *(self.value(self.some_type(), scope, depth) for _ in range(count)))

    def _logical(self, kind, scope, depth):
        text = self.rng.choice(("{} and {}", "{} or {}", "not {} and {}", "not ({} or {})"))
        return expression(kind, text, self.condition(scope, depth), self.condition(scope, depth))

    def _tested(self, kind, scope, depth):
        if self.chance(0.5):
            return expression(kind, "{} in (0, 3, {})", self.small(scope, depth), self.small_leaf(scope))
        text = self.rng.choice(("math.isnan({})", "math.isinf({})", "not {}"))
        return expression(kind, text, self.value(self.some_type(FLOATS), scope, depth))

    def _bitwise(self, kind, scope, depth):
        if self.chance(0.2):
            return expression(kind, "~{}", self.value(kind, scope, depth))
        return expression(
            kind, f"{{}} {self.rng.choice('&|^')} {{}}", *self._operands(kind, scope, depth, "&")
        )

    def _arithmetic(self, kind, scope, depth):
        operator = self.rng.choice("++-**/" if kind in FLOATS else "++-*")
        return expression(kind, f"{{}} {operator} {{}}", *self._operands(kind, scope, depth))

    def _divided(self, kind, scope, depth):
        left, right = self._operands(kind, scope, depth)
        operator = self.rng.choice(("//", "%"))
        if self.risks():
            return expression(kind, f"{{}} {operator} {{}}", left, right)
        return expression(
            kind, f"{{}} {operator} ({{}} {self.rng.choice(('| 1', f'or {right.kind}(3)'))})", left, right
        )

    def _shifted(self, kind, scope, depth):
        left = self.some_type([name for name in INTEGERS if promoted(name, name) == kind])
        count = (
            self.value(self.some_type(INTEGERS), scope, depth) if self.chance(0.5) else self.small(scope, 1)
        )
        mask = "" if self.risks() else self.rng.choice((" & 7", " & 31", " & 63", " & 127"))
        return expression(
            kind, f"{{}} {self.rng.choice(('<<', '>>'))} ({{}}{mask})", self.value(left, scope, depth), count
        )

    def _power(self, kind, scope, depth):
        # A negative power that is known at compile time gives a float, and `n` never is known.
        text = (
            "{} ** (n - {} % 3)"
            if self.risks()
            else self.rng.choice(("{} ** ({} % 9)", "{} ** 2", "{} ** 3"))
        )
        base = self.value(kind, scope, depth)
        base = base if kind != "int64" or self.risks() else _int("{} % 200", base)
        return expression(kind, text, base, self.small(scope, 1))

    def _from_others(self, kind, scope, depth):
        if self.chance(0.5):
            return self._as(kind, self.small(scope, depth + 1))
        if self.chance(0.5):
            return expression(kind, self.rng.choice(("-{}", "abs({})")), self.value(kind, scope, depth))
        function = self.rng.choice(("int", "round", "math.floor", "math.ceil", "math.trunc"))
        # In Numba's kernels, those of `math` give floats.
        call = f"int({function}({{0}}))" if function.startswith("math") else f"{function}({{0}})"
        text = call + ("" if self.risks() else " if abs({0}) < 6e4 else 1")
        return self._as(kind, _int(text, self.value(self.some_type(FLOATS), scope, depth)))

    def _product_sum(self, kind, scope, depth):
        text = self.rng.choice(("{} * {} + {}", "{2} - {0} * {1}", "{} * {} - {}", "{0} * {1} + {2} * {0}"))
        if self.chance(0.25):
            text = self.rng.choice(
                ("{0} * {1} - {2} * {0}", "-{0} * {1} + {2} * {0}", "{0} * {1} - {2} ** 2")
            )
        return expression(kind, text, *self._operands(kind, scope, depth), self.value(kind, scope, depth))

    def _float_function(self, kind, scope, depth):
        text = self.rng.choice(("-{}", "abs({})", "math.sqrt({})", "math.sqrt(abs({}))", "{} ** 2"))
        return expression(kind, text, self.value(kind, scope, depth))

    def _float_remainder(self, kind, scope, depth):
        text = self.rng.choice(("{} % {}", "{} // {}", "math.fmod({}, {})"))
        return expression(kind, text, self.value(kind, scope, depth), self.value(kind, scope, depth))
