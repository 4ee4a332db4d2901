"""`guvectorize`: a ufunc from a function of arrays. One thread makes each call."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import cudapy as cp
from cudapy import _functions, _host_data, _layouts, _native, types
from cudapy._parallel import loops
from cudapy._parallel.kernel_cache import Function
from cudapy._parallel.launching import for_each, unravel
from cudapy._parallel.operands import Shape, Walk, may_overlap
from cudapy._parallel.placement import NUMBERS, CallDevice, as_output, weak_type_of
from cudapy.cuda_array import CudaArray
from cudapy.options import Options
from cudapy.ufuncs import signatures
from cudapy.ufuncs.base import Ufunc, options_for
from cudapy.ufuncs.layout import Layout


class Generalised(Ufunc):
    """Calls a function on the last axes of its arguments, for each position in the others."""

    _KEYWORDS = ("casting",)

    def __init__(
        self,
        function: Any,
        declared: list[types.Signature],
        layout: str,
        target: str | None,
        options: Options,
        writable: tuple[int, ...],
    ) -> None:
        super().__init__(function, target, options)
        self._layout = Layout(layout)
        self.signature = self._layout.text
        self.nin, self.nout = len(self._layout.inputs), len(self._layout.outputs)
        self._declared = declared
        self._writable = writable
        if self.py_func.__code__.co_argcount != self.nargs:
            raise TypeError(
                f"the layout {self.signature} has {self.nargs} arguments, but {self.__name__}() has "
                f"{self.py_func.__code__.co_argcount} parameters; the outputs are its last parameters"
            )
        self._dtypes = [self._element_dtypes(signature) for signature in declared]

    def _recipe(self) -> tuple[Any, ...]:
        return Generalised, (
            self.py_func,
            self._declared,
            self.signature,
            self.target,
            self._options,
            self._writable,
        )

    def _element_dtypes(self, signature: types.Signature) -> list[loops.DType]:
        subject = f"the signature {signature} does not match the layout {self.signature}"
        if signature.return_type not in (None, types.void):
            raise TypeError(f"{subject}: the function returns void, and stores into its last parameters")
        if len(signature.args) != self.nargs:
            raise TypeError(f"{subject}: one has {len(signature.args)} arguments, and the other {self.nargs}")
        for position, (kind, core) in enumerate(zip(signature.args, self._layout.cores, strict=True)):
            ranks = [len(core)] if core else [1] if position >= self.nin else [0, 1]
            if getattr(kind, "ndim", 0) not in ranks:
                raise TypeError(
                    f"{subject}: argument {position + 1} is {kind}, but must have {ranks[0]} axes"
                )
        return [
            _layouts.as_dtype(kind.dtype if isinstance(kind, types.Array) else kind)
            for kind in signature.args
        ]

    def _check(self) -> None:
        """Raises the compile errors of every signature, unless a global is not bound yet."""
        for signature, dtypes in zip(self._declared, self._dtypes, strict=True):
            if all(dtype.names is None for dtype in dtypes):
                cp.compile(self._kernel, types.void(*signature.args))

    def _choose(self, operands: Sequence[Any], outs: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        """Each argument's dtype, and its declared type. Either is None where the argument decides."""
        if not self._declared:
            if any(out is None for out in outs):
                raise TypeError(
                    f"{self.__name__}() has no signatures to give its outputs a type; pass them in"
                )
            return [None] * self.nargs, [None] * self.nargs
        given = [weak_type_of(operand) for operand in operands]
        candidates = [dtypes[: self.nin] for dtypes in self._dtypes]
        on_host = [self._is_numba_cudas and not isinstance(operand, CudaArray) for operand in operands]
        chosen = signatures.choose_narrowing(given, candidates, on_host)
        if chosen is None:
            raise self._refuse_types(given, candidates)
        return self._dtypes[chosen], self._declared[chosen].args

    def _run(
        self, home: CallDevice, operands: list[Any], outs: tuple[Any, ...], /, casting: str = "same_kind"
    ) -> Any:
        dtypes, kinds = self._choose(operands, outs)
        inputs = [
            self._input(home, position, operands[position], dtypes[position]) for position in range(self.nin)
        ]
        targets = [None if out is None else home.bring_output(as_output(out)) for out in outs]
        shapes = [None if array is None else array.shape for array in (*inputs, *targets)]
        loop, cores = self._layout.match(self.__name__, shapes)
        outputs = [
            _output(home, target, loop + core, dtype, casting)
            for target, core, dtype in zip(targets, cores[self.nin :], dtypes[self.nin :], strict=True)
        ]
        copied = [at for at, array in enumerate(inputs) if _is_copy_of_host_array(array, operands[at])]
        inputs = [
            array.copy() if any(may_overlap(array, output) for output in outputs) else array
            for array in inputs
        ]
        for at in self._launch([*inputs, *outputs], kinds, loop, cores, copied):
            _host_data.before_write(operands[at])
            operands[at][...] = inputs[at].numpy()
        for target, output in zip(targets, outputs, strict=True):
            if target is not None and target is not output:
                target[...] = output
        home.finish()
        results = [
            home.deliver(array) if out is None else out for array, out in zip(outputs, outs, strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results) or None

    def _input(self, home: CallDevice, position: int, operand: Any, dtype: Any) -> CudaArray:
        if isinstance(operand, NUMBERS):
            return home.bring_array(np.asarray(operand, dtype))
        array = home.bring_output(operand) if position in self._writable else home.bring_array(operand)
        if dtype is None or array.dtype == dtype:
            return array
        if position in self._writable:
            raise TypeError(f"argument {position + 1} of {self.__name__}() is written, so it must be {dtype}")
        return array.astype(dtype)

    def _launch(
        self,
        arrays: list[CudaArray],
        kinds: Sequence[Any],
        loop: Shape,
        cores: list[Shape],
        watched: list[int],
    ) -> list[int]:
        """Gives those of the `watched` positions that the function may write."""
        if 0 in loop:
            return []
        splits = [array.ndim - len(core) for array, core in zip(arrays, cores, strict=True)]
        walk = Walk([_leading(array, split) for array, split in zip(arrays, splits, strict=True)], loop)
        runs = walk.runs(range(len(loop))) or [walk.single()]
        extents = tuple(run.extent for run in runs)
        views = []
        for position, (array, split) in enumerate(zip(arrays, splits, strict=True)):
            shape, strides = array.shape[split:], array.strides[split:]
            if not shape and (position >= self.nin or isinstance(kinds[position], types.Array)):
                shape, strides = (1,), (array.itemsize,)
            steps = tuple(run.strides[position] for run in runs)
            views.append(_native.view(array, 0, extents + shape, steps + strides, None))
        cache, rows = self._cache_on(arrays[0].device), extents[:-1]
        for_each(_call_once, extents[-1], math.prod(rows), (self._function, tuple(views), rows), cache)

        def is_written(at: int) -> bool:
            """A launch of no threads still refuses a read-only array that it would write."""
            guarded = (*views[:at], _native.broadcast_to(views[at], views[at].shape), *views[at + 1 :])
            try:
                for_each(_call_once, 0, 1, (self._function, guarded, rows), cache)
            except ValueError as error:
                if "read-only" not in str(error):
                    raise
                return True
            return False

        return list(filter(is_written, watched))


def _is_copy_of_host_array(array: CudaArray, operand: Any) -> bool:
    is_alike = isinstance(operand, np.ndarray) and operand.flags.writeable and operand.dtype == array.dtype
    return is_alike and array.ptr != operand.ctypes.data


def _leading(array: CudaArray, rank: int) -> CudaArray:
    return _native.view(array, 0, array.shape[:rank], array.strides[:rank], None)


def _output(home: CallDevice, target: CudaArray | None, shape: Shape, dtype: Any, casting: str) -> CudaArray:
    """The array that the function writes, which is `target` if that has the declared type."""
    if target is None:
        return _native.zeros(shape, dtype, "C", home.device, None)
    if target.shape != shape:
        raise ValueError(f"an output has shape {target.shape}, but the inputs call for {shape}")
    if target.readonly:
        raise ValueError("the output array is read-only")
    return target if dtype is None else loops.castable(target, dtype, casting).astype(dtype, copy=False)


def _call_once(column: Any, row: Any, function: Any, arrays: Any, rows: Any) -> None:
    position = (*unravel(row, rows), column)
    if function(*[array[position] for array in arrays]) is not None:
        cp._refuse(
            "a guvectorize function cannot return a value; store it in the output, as in out[0] = value"
        )


def guvectorize(
    sigs: Any,
    layout: str | None = None,
    target: str | None = None,
    *,
    writable_args: Sequence[int | str] = (),
    **options: Any,
) -> Callable[[Function], Generalised]:
    """A decorator that makes a generalised ufunc. The function takes its inputs and then its outputs.

    Given only a layout, it is typed for the arguments of each call, which must include the outputs.
    `writable_args` names the inputs that it changes. The options are those of a kernel.
    """
    if layout is None:
        sigs, layout = None, sigs
    text, checked = Layout(layout).text, options_for(target, options)
    declared = signatures.read_signatures(sigs)

    def decorate(function: Function) -> Generalised:
        names = _functions.as_function(function).__code__.co_varnames
        writable = tuple(names.index(name) if isinstance(name, str) else name for name in writable_args)
        ufunc = Generalised(function, declared, text, target, checked, writable)
        ufunc._check()
        return ufunc

    return decorate
