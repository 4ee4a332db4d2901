"""Runs the array library of `frontend/library/` on the arguments of a NumPy call."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cudapy import _library, _native, _observed
from cudapy._numpy.arithmetic import as_result
from cudapy._numpy.libraries import not_offered
from cudapy._parallel.placement import NUMBERS, CallDevice, as_operand, as_output
from cudapy.cuda_array import CudaArray
from cudapy.errors import CompileError

# Parameters that take a few numbers, or tuples of them, which host code reads.
# fmt: off
_SETTINGS = frozenset((
    "axes", "axis", "constant_values", "destination", "dims", "kth", "new_shape", "pad_width", "range", "reps",
    "shape", "shift", "source", "minlength", "n", "k", "offset", "ddof", "window_shape",
))
# fmt: on
_SEQUENCES_OF_ARRAYS = frozenset(
    ("arrays", "choicelist", "choices", "condlist", "keys", "multi_index", "tup")
)
_PLAIN = (*NUMBERS, str, type, np.dtype, np.ufunc, type(None), type(...))


@functools.cache
def _names(path: str) -> tuple[str, ...]:
    return tuple(name for name, _ in _native.library_parameters(path) or ())


def call(path: str, args: Sequence[Any], keywords: dict[str, Any], *, writes_first: bool = False) -> Any:
    """A number in the result is an array with no axes."""
    if not writes_first and (result := call_plainly(path, args, keywords)) is not NotImplemented:
        return result
    names = _names(path)
    for name in keywords:
        if name not in names:
            raise not_offered(f"the keyword {name}= of {path}")
    rest = next((at for at, name in enumerate(names) if name.startswith("*")), len(names))
    named = [*zip((*names[:rest], *("",) * len(args)), args, strict=False), *keywords.items()]
    first = names[0] == "ufunc"
    written = [
        at
        for at, (name, value) in enumerate(named)
        if (name == "out" or (writes_first and at == first)) and value is not None
    ]
    operands = [
        as_output(value) if at in written else _as_operand(name, value)
        for at, (name, value) in enumerate(named)
    ]
    home = CallDevice(_leaves(operands))
    values = [
        home.bring_output(each) if at in written else _bring(home, each) for at, each in enumerate(operands)
    ]
    result = run(path, values[: len(args)], dict(zip(keywords, values[len(args) :], strict=True)))
    home.finish()
    return next((named[at][1] for at in written if named[at][0] == "out"), result)


def call_plainly(path: str, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """The short way for numbers and whole device arrays, with no `out`. Otherwise it gives NotImplemented."""
    arrays = args
    if keywords or len(args) != 1 or type(args[0]) is not CudaArray:
        given = (*args, *keywords.values())
        are_arrays = _arrays_if_plain(path, *map(type, given), *keywords)
        if are_arrays is None:
            return NotImplemented
        arrays = [*itertools.compress(given, are_arrays)]
    return NotImplemented if _native.layout_key(tuple(arrays), None) is None else run(path, args, keywords)


@functools.cache
def _arrays_if_plain(path: str, *form: Any) -> list[bool] | None:
    """`form` is the classes of the arguments, and then the keywords."""
    keywords = [each for each in form if isinstance(each, str)]
    kinds = form[: len(form) - len(keywords)]
    names = (*_names(path)[: len(kinds) - len(keywords)], *keywords)
    if "out" in names or not set(keywords).issubset(_names(path)):
        return None
    is_plain = all(kind is CudaArray or issubclass(kind, _PLAIN) for kind in kinds)
    return [kind is CudaArray for kind in kinds] if is_plain else None


def run(path: str, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """The arguments are as the library takes them."""
    try:
        result = _library.function(path)(*args, **keywords)
    except CompileError as error:
        reason = str(error).partition("error: ")[2].partition("\n")[0]
        raise TypeError(f"{path}: {reason}") from error
    if isinstance(result, tuple):
        return tuple(map(as_result, result))
    return None if result is None else as_result(result)


def _as_operand(name: str, value: Any) -> Any:
    if isinstance(value, _PLAIN):
        return value
    if name in _SETTINGS:
        return _as_setting(value)
    if isinstance(value, (list, tuple)) and (
        name in _SEQUENCES_OF_ARRAYS or (name in ("bins", "index", "indices") and isinstance(value, tuple))
    ):
        return tuple(_as_operand("", each) for each in value)
    if name == "nested" and isinstance(value, list):
        return tuple(_as_operand(name, each) for each in value)
    if isinstance(value, (list, tuple)) and len(value) == 0 and name in ("indices", "ind", "obj"):
        return np.zeros(0, np.int64)
    return as_operand(value)


def _as_setting(value: Any) -> Any:
    if _observed.is_differentiated(value):
        return tuple(map(_as_setting, value)) if value.ndim else value[()]
    if hasattr(value, "tolist"):
        value = value.tolist()
    return tuple(map(_as_setting, value)) if isinstance(value, (list, tuple, range)) else value


def _leaves(operands: Sequence[Any]) -> list[Any]:
    return [leaf for each in operands for leaf in (_leaves(each) if isinstance(each, tuple) else [each])]


def _bring(home: CallDevice, operand: Any) -> Any:
    return (
        tuple(_bring(home, each) for each in operand) if isinstance(operand, tuple) else home.bring(operand)
    )
