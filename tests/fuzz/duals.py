"""The derivative of a launch, by dual numbers in CPython."""

import ast
import cmath
import math
import operator
from types import SimpleNamespace

import numpy as np
from arithmetic import UndefinedError
from cases import Scalar, module_of
from meetings import MEETINGS

# Within these, rounding changes no branch, and no result by more than the tolerance.
LARGEST, NEAREST = 1e4, 1e-9
TOLERANCE = 1e-7


def _lifted(x):
    return x if isinstance(x, Dual) else Dual(x, 0.0)


def _binary(value, tangent):
    """An operator and its reflection. `tangent` takes both values and both tangents."""

    def apply(a, b):
        if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
            return NotImplemented
        a, b = _lifted(a), _lifted(b)
        return Dual(value(a.value, b.value), tangent(a.value, b.value, a.tangent, b.tangent))

    return apply, lambda a, b: apply(b, a)


def _relation(relation):
    def compare(a, b):
        b = _lifted(b)
        if abs(a.value - b.value) < NEAREST and a.tangent != b.tangent:
            raise UndefinedError("a comparison that rounding may decide")
        return relation(a.value, b.value)

    return compare


def _power_tangent(a, b, da, db):
    return b * a ** (b - 1) * da + (a**b * math.log(a) * db if db else 0)


class Dual:
    __slots__ = ("tangent", "value")

    def __init__(self, value, tangent):
        if not (abs(value) < LARGEST and abs(tangent) < LARGEST):
            raise UndefinedError("a value so large that rounding matters")
        self.value, self.tangent = value, tangent

    __add__, __radd__ = _binary(operator.add, lambda _a, _b, da, db: da + db)
    __sub__, __rsub__ = _binary(operator.sub, lambda _a, _b, da, db: da - db)
    __mul__, __rmul__ = _binary(operator.mul, lambda a, b, da, db: da * b + a * db)
    __truediv__, __rtruediv__ = _binary(operator.truediv, lambda a, b, da, db: (da - a / b * db) / b)
    __mod__, __rmod__ = _binary(operator.mod, lambda a, b, da, db: da - a // b * db)
    __pow__, __rpow__ = _binary(operator.pow, _power_tangent)
    __lt__, __le__, __gt__, __ge__ = map(_relation, (operator.lt, operator.le, operator.gt, operator.ge))

    real = property(lambda self: Dual(self.value.real, self.tangent.real))
    imag = property(lambda self: Dual(self.value.imag, self.tangent.imag))

    def __neg__(self):
        return Dual(-self.value, -self.tangent)

    def __abs__(self):
        size = abs(self.value)
        if size < NEAREST and self.tangent:
            raise UndefinedError("a sign that rounding may decide")
        return Dual(size, (self.value.conjugate() * self.tangent).real / size if size else 0.0)

    def __int__(self):
        return int(self.value)


def _unary(function, slope):
    def apply(x):
        x = _lifted(x)
        return Dual(function(x.value), slope(x.value) * x.tangent)

    return apply


_SLOPES = {
    "sin": math.cos,
    "cos": lambda x: -math.sin(x),
    "tan": lambda x: math.cos(x) ** -2,
    "sinh": math.cosh,
    "cosh": math.sinh,
    "tanh": lambda x: 1 - math.tanh(x) ** 2,
    "asin": lambda x: (1 - x * x) ** -0.5,
    "acos": lambda x: -((1 - x * x) ** -0.5),
    "atan": lambda x: 1 / (1 + x * x),
    "asinh": lambda x: (x * x + 1) ** -0.5,
    "acosh": lambda x: (x * x - 1) ** -0.5,
    "atanh": lambda x: 1 / (1 - x * x),
    "exp": math.exp,
    "expm1": math.exp,
    "log": lambda x: 1 / x,
    "log1p": lambda x: 1 / (1 + x),
    "log2": lambda x: 1 / (x * math.log(2)),
    "log10": lambda x: 1 / (x * math.log(10)),
    "sqrt": lambda x: 0.5 / math.sqrt(x),
    "erf": lambda x: 2 * math.exp(-x * x) / math.sqrt(math.pi),
    "erfc": lambda x: -2 * math.exp(-x * x) / math.sqrt(math.pi),
}
_MATH = SimpleNamespace(
    **{name: _unary(getattr(math, name), slope) for name, slope in _SLOPES.items()},
    floor=lambda x: math.floor(_lifted(x).value),
    hypot=_binary(math.hypot, lambda a, b, da, db: (a * da + b * db) / math.hypot(a, b))[0],
    atan2=_binary(math.atan2, lambda a, b, da, db: (b * da - a * db) / (a * a + b * b))[0],
)
_LIBRARIES = {
    "math": _MATH,
    "cmath": SimpleNamespace(exp=_unary(cmath.exp, cmath.exp)),
    "np": SimpleNamespace(
        array=lambda items: np.array(items, object), sin=np.frompyfunc(_MATH.sin, 1, 1), cross=np.cross
    ),
    "complex": lambda real, imag: real + 1j * imag,
}


class _Yields(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        name = ast.unparse(node.func)
        return ast.Yield(ast.Tuple([ast.Constant(name), *node.args])) if name in MEETINGS else node


class _Threads:
    """The `cp` and the `cuda` that the kernel sees. Threads run in turn, each as far as its next meeting."""

    def __init__(self):
        self.threadIdx, self.blockIdx, self.idx = SimpleNamespace(x=0), SimpleNamespace(x=0), 0
        self.local = SimpleNamespace(array=lambda size, _dtype: np.zeros(size, object))
        self.shared = SimpleNamespace(array=lambda _size, _dtype: self._tile)
        self.atomic = SimpleNamespace(add=np.add.at)
        self._tile = None

    @staticmethod
    def stop_gradient(x):
        return Dual(_lifted(x).value, 0.0)

    @staticmethod
    def _meet(waiting):
        name, *first = waiting[0]
        combine = first[0] if name.endswith("scan") else None
        size = 32 if MEETINGS[name].group == "warp" else len(waiting)
        operands = [given[1 + bool(combine) :] for given in waiting]
        groups = (dict(enumerate(operands[start : start + size])) for start in range(0, len(waiting), size))
        return [answer for group in groups for answer in MEETINGS[name].results(combine, group)]

    def _advance(self, threads, answers):
        waiting = []
        for rank, (thread, answer) in enumerate(zip(threads, answers, strict=True)):
            self.threadIdx.x, self.idx = rank, self.blockIdx.x * len(threads) + rank
            try:
                waiting.append(thread.send(answer))
            except StopIteration:
                continue
        return waiting

    def run(self, kernel, arguments, blocks, size):
        def thread():
            yield from kernel(**arguments) or ()

        for self.blockIdx.x in range(blocks):
            self._tile, threads, answers = (
                np.zeros(64, object),
                [thread() for _ in range(size)],
                [None] * size,
            )
            while waiting := self._advance(threads, answers):
                answers = self._meet(waiting)


def inputs_of(launch):
    """Its buffers and numbers by name, and a direction for a random choice of the real ones."""
    numbers = {name: one.value for name, one in launch.arguments.items() if isinstance(one, Scalar)}
    inputs, rng = launch.buffers() | numbers, np.random.default_rng(launch.seed)
    reals = [name for name in sorted(inputs) if np.result_type(inputs[name]).kind == "f"]
    chosen = [name for name in reals if rng.random() < 0.7] or reals
    return inputs, {name: rng.uniform(-1, 1, np.shape(inputs[name]) or None) for name in chosen}


def bind(launch, inputs):
    return launch.bound_to(inputs) | {name: inputs[name] for name in inputs if name not in launch.views()}


def differentiate(source, launch):
    """The values and the tangents of the real buffers after the launch."""
    inputs, direction = inputs_of(launch)
    if idle := [
        name for name in inputs if np.result_type(inputs[name]).kind == "f" and name not in direction
    ]:
        # Only its tangents show that a loop magnifies the rounding of an input.
        _along(source, launch, direction | dict.fromkeys(idle, 1.0))
    return _along(source, launch, direction)


def _along(source, launch, direction):
    inputs, _ = inputs_of(launch)
    reals = [name for name in launch.buffers() if inputs[name].dtype.kind == "f"]
    for name in {*reals, *direction}:
        inputs[name] = np.frompyfunc(Dual, 2, 1)(inputs[name], direction.get(name, 0.0))
    threads = _Threads()
    text = ast.unparse(_Yields().visit(ast.parse(source)))
    kernel = module_of(text, cp=threads, cuda=threads, **_LIBRARIES)["kernel"]
    geometry = (*launch.extent, *launch.block) if launch.block else (1, *launch.extent)
    threads.run(kernel, bind(launch, inputs), *geometry)
    return [
        {name: np.array([getattr(_lifted(x), part) for x in inputs[name]], float) for name in reals}
        for part in ("value", "tangent")
    ]
