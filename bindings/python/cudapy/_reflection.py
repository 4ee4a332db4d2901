"""Tells the native module what sort of thing an object is. It deals with numbers, tuples and lists itself."""

from __future__ import annotations

import builtins
import enum
import functools
import importlib
import sys
from collections.abc import Mapping, Set
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from cudapy import _aggregates, _annotations, _interchange, _layouts, _native, types
from cudapy._intrinsics import Intrinsic

_LIBRARIES = (
    "builtins",
    "math",
    "cmath",
    "operator",
    "numpy",
    "itertools",
    "functools",
    "bisect",
    "collections",
    "heapq",
    "copy",
    "dataclasses",
)
_PACKAGES = ("cudapy", "cudapy.cuda", "cudapy.cuda.libdevice")
_NUMBER_CODES = "?bhilBHILefdFD"
_UNUSABLE = (Mapping, Set, bytes, bytearray, range, slice, np.generic)
_CALLABLES = (FunctionType, _native.KernelBase, MethodType, functools.partial)
# They are in `cudapy.cuda._stand_ins`.
_STAND_INS = ("carray", "farray", "from_buffer", "pndindex", "to_fixed_tuple", "tuple_setitem", "typeof")
_ARITHMETIC = ("__add__", "__sub__", "__mul__", "__truediv__", "__matmul__", "__neg__")

Verdict = tuple[str, Any]


class Placeholder(NamedTuple):
    """Stands for any argument of a type, in a listing."""

    type: Any


def classify(value: Any) -> Verdict:
    """For a value that a kernel captures: its kind, and what the native module needs to convert it."""
    if isinstance(value, Intrinsic):
        return "builtin", value.path
    if value is ...:
        return "builtin", "builtins.Ellipsis"
    if isinstance(value, ModuleType):
        return _classify_module(value)
    if (path := _library_path(value)) is not None:
        return "builtin", path
    if (stand_in := _stand_in(value)) is not None:
        return "same as", stand_in
    if isinstance(value, FunctionType):
        return "function", value
    if isinstance(value, np.ndarray):
        return _if_dtype_is_usable(value.dtype, ("ndarray", None))
    if _aggregates.is_aggregate_class(type(value)):
        return _classify_instance(value)
    if isinstance(value, tuple):
        return "same as", tuple(value)
    if isinstance(value, (np.datetime64, np.timedelta64)):
        from cudapy import _times

        return "same as", _times.class_of(value.dtype)(value.astype(np.int64))
    if (call := _call_that_makes(value)) is not None:
        return "partial", ((Intrinsic("cudapy._result_of"), *call), ())
    if isinstance(value, _UNUSABLE):
        return "opaque", _describe(value)
    if isinstance(value, functools.partial):
        return "partial", ((value.func, *value.args, *value.keywords.values()), tuple(value.keywords))
    if isinstance(value, MethodType):
        is_users = not _aggregates.is_library(getattr(value.__func__, "__module__", None))
        return (
            ("partial", ((value.__func__, value.__self__), ())) if is_users else ("opaque", _describe(value))
        )
    return _classify_type(value) or _classify_object(value)


def _call_that_makes(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, (range, slice)):
        return type(value), value.start, value.stop, value.step
    makers: dict[type, str] = {
        bytes: "cudapy._bytes",
        set: "cudapy._captured_set",
        frozenset: "cudapy._captured_set",
    }
    return (Intrinsic(makers[type(value)]), tuple(value)) if type(value) in makers else None


def classify_argument(value: Any) -> Verdict:
    """The same for an argument of a launch that is not an array."""
    if isinstance(value, np.dtype) and value.char in _NUMBER_CODES and value.isbuiltin == 1:
        return "dtype", value  # The library's functions take one at most calls, and the general way is slow.
    if isinstance(value, _native.KernelBase):
        return "function", value  # It keeps its signature and its number rules.
    if isinstance(value, Placeholder):
        return "type", value.type
    if isinstance(value, types.Array):
        return "type", value
    if isinstance(value, np.void) and value.dtype.names is not None:
        return "record", np.asarray(value)
    if not isinstance(value, (str, bytes, np.generic)) and _has_buffer(value):
        return "same as", np.asarray(memoryview(value))
    if type(value) is dict or _aggregates.is_aggregate_class(type(value)) and not _is_odd_tuple(value):
        return "fields", None
    if isinstance(value, (set, bytes, range)):
        return "opaque", _describe(value)  # Each new value would be compiled in.
    verdict = classify(value)
    if verdict[0] in ("namespace", "instance") and _aggregates.is_plain_class(type(value)):
        return "fields", None
    is_constant = isinstance(value, enum.Enum) or _aggregates.is_plain_class(value)
    return ("opaque", _describe(value)) if verdict[0] == "namespace" and not is_constant else verdict


def is_object(value: Any) -> bool:
    """Whether it is a function, a dict or an instance of a plain class, which no array can hold."""
    if _aggregates.is_plain_class(type(value)):
        return classify(value)[0] in ("namespace", "instance")
    return type(value) in (dict, FunctionType)


def captured_class(value: Any) -> type | None:
    """The class of a captured instance. A `SimpleNamespace` may stand in for any."""
    of_class = type(value)
    return of_class if of_class is not SimpleNamespace and _aggregates.is_plain_class(of_class) else None


def constructor_of(value: Any) -> Any:
    """What a kernel calls in the place of a class, or None. A plain class stands for itself."""
    if not isinstance(value, enum.EnumMeta):
        return value if _aggregates.is_plain_class(value) else None
    members: Any = value
    if issubclass(members, enum.IntFlag):
        return int
    if issubclass(members, enum.Flag) or members._missing_.__module__ != enum.__name__:
        return None
    return functools.partial(Intrinsic("cudapy._member_of"), members._value2member_map_, value.__name__)


def _is_odd_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and _aggregates.hides_a_member(value)


def package_member(module: ModuleType, name: str) -> Any:
    """What `module.name` means in a kernel, for one of our modules. The compiler refuses the host's API."""
    path = f"{module.__name__}.{name}"
    if path in _PACKAGES:
        return importlib.import_module(path)
    member = None if _native.is_builtin(path) else getattr(module, name, None)
    is_usable = isinstance(member, (ModuleType, types.Type, _native.KernelBase)) or types.is_numba_object(
        member
    )
    return member if is_usable else Intrinsic(path)


def _classify_instance(value: Any) -> Verdict:
    """A kernel sees only the fields, so it would read the class's attribute in place of the instance's."""
    fields, own = _aggregates.field_values(value), getattr(value, "__dict__", ())
    for name in own if len(own) > len(fields) or isinstance(value, tuple) else ():
        kind, _ = _aggregates.describe_member(type(value), name) or ("property", None)
        if kind != "property":
            return "opaque", f"{_describe(value)} with its own '{name}', which is not one of its fields"
    return "instance", fields


def _is_value_like(value: Any) -> bool:
    """Whether it is a plain instance with arithmetic, which must mix with those that a kernel makes."""
    of_class = type(value)
    if not any(hasattr(of_class, name) for name in _ARITHMETIC) or not _aggregates.is_plain_class(of_class):
        return False
    names = _aggregates.field_names(of_class)
    return all(hasattr(value, name) for name in names) and set(getattr(value, "__dict__", ())) <= set(names)


def _classify_module(module: ModuleType) -> Verdict:
    name = getattr(module, "__name__", "")
    if name in _PACKAGES:
        return "package", None
    if name == "numba.cuda":
        return "same as", _our_cuda()
    return ("builtin", name) if name in _LIBRARIES and sys.modules[name] is module else ("namespace", None)


def _our_cuda() -> ModuleType:
    import cudapy.cuda

    return cudapy.cuda


def _stand_in(value: Any) -> Any:
    """For one of Numba's functions or cffi's, the one that kernels call in its place, or None."""
    if not (isinstance(value, FunctionType) or types.is_numba_object(value)):
        return None
    name = getattr(value, "__name__", None)
    if name not in _STAND_INS or str(value.__module__).partition(".")[0] not in ("numba", "cffi"):
        return None
    return getattr(importlib.import_module("cudapy.cuda._stand_ins"), name)


def _library_path(value: Any) -> str | None:
    """The dotted name of one of the functions or classes of a library that the compiler knows."""
    name = getattr(value, "__name__", None) if callable(value) else None
    if not isinstance(name, str) or (isinstance(value, type) and issubclass(value, np.generic)):
        return None
    homes = [*_LIBRARIES, *(_PACKAGES if isinstance(value, FunctionType) else ())]
    if (module := str(getattr(value, "__module__", ""))).startswith("numpy."):
        homes.append(module)
    for library in homes:
        if library in sys.modules and vars(sys.modules[library]).get(name) is value:
            return f"{library}.{name}"
    special = sys.modules.get("scipy.special")
    if (
        special is not None
        and vars(special).get(name) is value
        and _native.is_builtin(f"scipy.special.{name}")
    ):
        return f"scipy.special.{name}"
    return None


def _classify_type(value: Any) -> Verdict | None:
    if (meant := _annotations.unaliased(value)) is not value:
        return "same as", meant
    if getattr(value, "__origin__", None) is tuple:
        return (
            ("opaque", "a tuple type of no fixed length")
            if ... in value.__args__
            else ("same as", value.__args__)
        )
    if isinstance(value, (types.Element, np.dtype)) or (
        isinstance(value, type) and issubclass(value, np.generic)
    ):
        return _if_dtype_is_usable(value, ("dtype", value))
    if isinstance(value, types.Type):
        return "annotation", value.name
    if _aggregates.is_aggregate_class(value):
        return "class", value
    if isinstance(value, type) and issubclass(value, BaseException):
        return "exception", value.__name__
    if types.is_numba_object(value) and hasattr(value, "cast_python_value"):
        return "same as", types.as_type(value)
    return None


def _classify_object(value: Any) -> Verdict:
    if value is getattr(sys.modules.get("numba"), "prange", None):
        return "builtin", "cudapy.prange"
    if isinstance(value, type):
        return "namespace", None
    if _interchange.shares_memory(value):
        return "foreign array", None
    if types.is_numba_object(value) and isinstance(getattr(value, "py_func", None), FunctionType):
        declared = [] if getattr(value, "_can_compile", True) else value.nopython_signatures
        return "same as", _our_cuda().jit(declared, device=True)(value.py_func)
    for attribute in ("_in_kernels", "py_func") if callable(value) else ():
        if isinstance(function := getattr(value, attribute, None), _CALLABLES):
            return "same as", function
    if isinstance(value, (BuiltinFunctionType, np.ufunc)):
        from cudapy import _overloads

        if overloaded := _overloads.stand_in(value):
            return "same as", overloaded
        return "opaque", f"the native function {value.__name__}()"
    if types.is_numba_object(value) and type(value).__name__ == "_Intrinsic":
        return (
            "opaque",
            "one of Numba's intrinsics, written in LLVM's terms (a plain function or cp.asm can do its work)",
        )
    if hasattr(value, "__wrapped__") and callable(value):
        return "opaque", f"a function wrapped in {_describe(value)}"
    if _is_value_like(value):
        return "instance", _aggregates.field_values(value)
    return (
        ("opaque", _describe(value)) if type(value).__module__ == builtins.__name__ else ("namespace", None)
    )


def _if_dtype_is_usable(dtype: Any, verdict: Verdict) -> Verdict:
    try:
        _layouts.describe_dtype(dtype)
    except TypeError:
        return "opaque", f"of the dtype {getattr(dtype, '__name__', dtype)}"
    return verdict


def _has_buffer(value: Any) -> bool:
    try:
        memoryview(value)
    except TypeError:
        return False
    return True


def _describe(value: object) -> str:
    name = "bound method" if isinstance(value, MethodType) else type(value).__name__
    return f"an {name}" if name[0] in "aeioAEIO" else f"a {name}"
