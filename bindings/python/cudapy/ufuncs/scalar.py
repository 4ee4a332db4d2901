"""`vectorize`: a ufunc from a function of single elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, overload

import cudapy as cp
from cudapy import _layouts, _native, types
from cudapy._parallel import inference, loops
from cudapy._parallel.folds import Fold
from cudapy._parallel.kernel_cache import Function
from cudapy._parallel.loops import Axes, DType, Loop
from cudapy._parallel.placement import NUMBERS, CallDevice, as_operand, as_output, is_foreign, weak_type_of
from cudapy._placement import in_foreign_stream
from cudapy.cuda_array import CudaArray
from cudapy.options import Options
from cudapy.ufuncs import signatures
from cudapy.ufuncs.base import Ufunc, options_for


def _broadcasting(function: Function) -> Function:
    """The same function in a kernel. In a jit function it also takes arrays."""

    def ufunc(*operands: Any) -> Any:
        return cp._broadcast(function, *operands)

    return ufunc


class Vectorized(Ufunc):
    """Applies a function to each element of its broadcast arguments. Kernels can call it too."""

    nout = 1
    signature = None
    _KEYWORDS = ("where", "casting")

    def __init__(
        self,
        function: Any,
        declared: list[types.Signature],
        target: str | None,
        options: Options,
        identity: Any,
    ) -> None:
        super().__init__(function, target, options)
        self.nin = self.py_func.__code__.co_argcount
        if self.nin == 0:
            raise TypeError(
                f"a ufunc needs a named parameter for each input; write a def that calls {self.__name__}()"
            )
        self.identity = None if identity == "reorderable" else identity
        self._given_identity = identity
        self._declared = declared
        self._parameters = [self._parameter_dtypes(signature) for signature in declared]
        self._functions = [
            loops.converting(self._function, dtypes, [] if result is None else [_layouts.as_dtype(result)])
            for dtypes, result in zip(self._parameters, (each.return_type for each in declared), strict=True)
        ]
        self._in_kernels = (
            signatures.choosing(self._functions, self._parameters)
            if declared
            else _broadcasting(self._function)
        )
        self._choices: dict[tuple[Any, ...], int] = {}

    def _recipe(self) -> tuple[Any, ...]:
        return Vectorized, (self.py_func, self._declared, self.target, self._options, self._given_identity)

    def _parameter_dtypes(self, signature: types.Signature) -> tuple[DType, ...]:
        if len(signature.args) != self.nin:
            raise TypeError(
                f"the signature {signature} has {len(signature.args)} parameters, but {self.__name__}() has {self.nin}"
            )
        if signature.return_type == types.void or any(
            isinstance(kind, types.Array) for kind in (*signature.args, signature.return_type)
        ):
            raise TypeError(
                f"vectorize() takes a function from elements to an element, which {signature} is not; "
                "use guvectorize() for arrays"
            )
        return tuple(map(_layouts.as_dtype, signature.args))

    def _check(self) -> None:
        """Raises the compile errors of every signature, unless a global is not bound yet."""
        typed = tuple(zip(self._functions, self._parameters, strict=True))

        def check_signatures() -> None:
            for function, dtypes in typed:
                cp.return_type(function, *dtypes)

        if typed:
            cp.compile(check_signatures)

    @property
    def types(self) -> list[str]:
        """The signatures, in NumPy's letters."""
        return [
            f"{''.join(dtype.char for dtype in dtypes)}->{inference.result_dtype(function, dtypes, self._cache).char}"
            for function, dtypes in zip(self._functions, self._parameters, strict=True)
        ]

    def _choose(self, given: Sequence[Any], may_narrow: Sequence[bool] = (False, False)) -> int:
        key = *((type(kind), kind) for kind in given), *may_narrow
        if key not in self._choices:
            chosen = signatures.choose_narrowing(given, self._parameters, may_narrow)
            if chosen is None:
                raise self._refuse_types(given, self._parameters)
            self._choices[key] = chosen
        return self._choices[key]

    def _loop(self, home: CallDevice, operands: Sequence[Any]) -> Loop:
        cache = self._cache_on(home.device)
        if not self._declared:
            result = inference.result_dtype(
                self._function, [inference.type_of(operand) for operand in operands], cache
            )
            return Loop(self._function, None, [result], cache)
        numbers = [self._is_numba_cudas and isinstance(operand, NUMBERS) for operand in operands]
        chosen = self._choose([weak_type_of(operand) for operand in operands], numbers)
        function, dtypes = self._functions[chosen], self._parameters[chosen]
        return Loop(function, dtypes, [inference.result_dtype(function, dtypes, cache)], cache)

    def _run(
        self,
        home: CallDevice,
        operands: list[Any],
        outs: tuple[Any, ...],
        /,
        where: Any = True,
        casting: str = "same_kind",
    ) -> Any:
        mask = True if where is True else as_operand(where)
        return self._loop(home, operands).call(home, operands, outs, mask, casting)

    def _binary(self, method: str, array: Any, dtype: Any, out: Any) -> tuple[CallDevice, CudaArray, Fold]:
        if self.nin != 2:
            raise ValueError(
                f"{method} needs a function of two arguments, but {self.__name__}() has {self.nin}"
            )
        operand = as_operand(array)
        home = self._site([operand] if out is None else [operand, as_output(out, [array])])
        elements = home.bring_array(operand)
        if dtype is not None:
            elements = elements.astype(dtype, copy=False)
        combine: Function = self._function
        if self._declared:
            combine = self._functions[self._choose([elements.dtype] * 2)]
        total = (
            inference.total_dtype(combine, elements.dtype, self._cache) if dtype is None else elements.dtype
        )
        return (
            home,
            elements,
            Fold(combine, total, self._cache_on(home.device), self._given_identity is not None),
        )

    @in_foreign_stream
    def reduce(
        self,
        array: Any,
        axis: Axes = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        stream: Any = None,
    ) -> Any:
        """As NumPy's."""
        if is_foreign(array):
            return self._hand_over(array, "reduce", [array], {"axis": axis})
        with self._in_stream(stream):
            home, elements, folding = self._binary("reduce", array, dtype, out)
            axes = loops.axes_of(elements, axis)
            if loops.count_along(elements.shape, axes) > 0:
                totals = folding.reduce(elements, axes, loops.as_total(initial, folding.dtype))
            else:
                totals = _native.empty(
                    loops.reduced_shape(elements.shape, axes, False), folding.dtype, "C", home.device, None
                )
                loops.empty_totals(self.__name__, totals, (initial, self.identity))
            return loops.deliver_to(
                home, totals.reshape(loops.reduced_shape(elements.shape, axes, keepdims)), out
            )

    @in_foreign_stream
    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
        """As NumPy's."""
        home, elements, folding = self._binary("accumulate", array, dtype, out)
        return loops.deliver_to(home, folding.scan(elements, axis), out)

    @in_foreign_stream
    def outer(self, first: Any, second: Any, /, **keywords: Any) -> Any:
        first, second = as_operand(first), as_operand(second)
        return self(loops.spread_for_outer(first, second), second, **keywords)


@overload
def vectorize(sigs: Function, /) -> Vectorized: ...
@overload
def vectorize(
    sigs: Any = None, target: str | None = None, *, identity: Any = None, **options: Any
) -> Callable[[Function], Vectorized]: ...
def vectorize(sigs: Any = None, target: str | None = None, *, identity: Any = None, **options: Any) -> Any:
    """A decorator that makes a ufunc. With no signatures, it is typed for the arguments of each call.

    `identity` is the result of an empty `reduce`, and declares the function associative. The options are those of a kernel.
    """
    checked = options_for(target, options)
    is_bare = types.is_function(sigs) and not types.is_numba_object(sigs) or hasattr(sigs, "py_func")
    decorate = functools.partial(
        _decorate, signatures.read_signatures(None if is_bare else sigs), target, checked, identity
    )
    return decorate(sigs) if is_bare else decorate


def _decorate(
    declared: list[types.Signature], target: str | None, options: Options, identity: Any, function: Function
) -> Vectorized:
    ufunc = Vectorized(function, declared, target, options, identity)
    ufunc._check()
    return ufunc
