"""Pickles kernels by value, so that they compile in a process that has never seen their modules.

A function travels as the text of its file, its place there, and the values of the free names that it
mentions. It is rebuilt from that text, none of whose statements run, so no bytecode passes between versions
of Python.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import importlib
import io
import pickle
import sys
import types
from collections import namedtuple
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from cudapy import _aggregates, _functions, _source
from cudapy.kernels import Kernel
from cudapy.options import Options

VERSION = 1

_PROTOCOL = 5
_UNPICKLED = "cudapy_unpickled"
_LIBRARIES = {"cudapy", "numba", "numpy", *sys.stdlib_module_names}
_MAX_REMEMBERED_BYTES = 1 << 20
_DESCRIPTORS: dict[str, Callable[[Any], Any]] = {
    "property": property,
    "staticmethod": staticmethod,
    "classmethod": classmethod,
}

Reduction = tuple[Any, ...]


class PickledByValue:
    """A base for objects that hold a user's function, and travel as kernels do."""

    def _recipe(self) -> Reduction:
        """What `__reduce__` would give. The function may be incomplete while the object is rebuilt."""
        raise NotImplementedError

    def __reduce__(self) -> Reduction:
        return load, (VERSION, dump(self))


def dump(value: object) -> bytes:
    """Pickles a kernel or a function, or any structure that holds some."""
    stream = io.BytesIO()
    _Pickler(stream, _PROTOCOL).dump(value)
    return stream.getvalue()


def load(version: int, payload: bytes) -> Any:
    if version != VERSION:
        raise pickle.UnpicklingError(
            f"this kernel was pickled in format {version}, but this cudapy reads format {VERSION}; "
            "install the same version of cudapy on both sides"
        )
    return _load_once(payload) if len(payload) <= _MAX_REMEMBERED_BYTES else pickle.loads(payload)


@functools.lru_cache(maxsize=64)
def _load_once(payload: bytes) -> Any:
    """A worker gets a kernel again with each task, and should compile it once."""
    return pickle.loads(payload)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _is_importable(value: Any) -> bool:
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value and value.__module__ not in ("__main__", "__mp_main__")


@dataclasses.dataclass(eq=False)
class _Excerpt:
    """The attributes of one of the user's modules or objects that a function may read."""

    attributes: dict[str, Any]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Kernel):
            return _make_kernel, (type(value), value.py_func, value.signature, value.options._asdict())
        if isinstance(value, PickledByValue):
            return value._recipe()
        if isinstance(value, FunctionType) and not (_is_library(value.__module__) and _is_importable(value)):
            return _reduce_function(value)
        if isinstance(value, ModuleType):
            return importlib.import_module, (value.__name__,)
        if isinstance(value, _Excerpt):
            return SimpleNamespace, (), value.attributes
        if isinstance(value, type) and not _is_library(value.__module__) and not _is_importable(value):
            return _reduce_class(value)
        if isinstance(value, (staticmethod, classmethod)):
            return type(value), (value.__func__,)
        if isinstance(value, (property, functools.cached_property)):
            return property, (value.fget if isinstance(value, property) else value.func,)
        return NotImplemented


def _make_kernel(
    kernel_class: type[Kernel], function: FunctionType, signature: str | None, options: Any
) -> Kernel:
    return kernel_class(function, signature, Options(**options))


def _reduce_function(function: FunctionType) -> Reduction:
    text, code = _source.find_text(function)
    place = code.co_filename, code.co_name, code.co_firstlineno, _source.position_on_line(text, code)

    mentioned = _source.names_used(code) | _names_in_annotations(function)
    free_names = {
        name: _excerpt(value, mentioned, {})
        for name in sorted(_source.free_names(code) | _names_in_annotations(function))
        for value in _functions.free_value(function, name)
    }
    attributes = ("__defaults__", "__kwdefaults__", "__annotations__", "__name__", "__qualname__", "__doc__")
    state = free_names, {name: getattr(function, name) for name in attributes}
    return _make_function, (text, *place), state, None, None, _fill_function


def _names_in_annotations(function: FunctionType) -> set[str]:
    quoted = " ".join(text for text in function.__annotations__.values() if isinstance(text, str))
    return set("".join(letter if letter.isalnum() or letter == "_" else " " for letter in quoted).split())


def _excerpt(value: Any, mentioned: set[str], made: dict[int, _Excerpt]) -> Any:
    """Stands in for a module of the user's, which the other side may lack or have in another state."""
    if not isinstance(value, ModuleType) or _is_library(value.__name__):
        return value
    if id(value) not in made:
        excerpt = made[id(value)] = _Excerpt({})
        for name in sorted(mentioned.intersection(vars(value))):
            excerpt.attributes[name] = _excerpt(vars(value)[name], mentioned, made)
    return made[id(value)]


def _make_function(text: str, filename: str, name: str, line: int, position: int) -> FunctionType:
    on_line = _source.codes_on_line(text, filename, name, line)
    if position >= len(on_line):
        raise pickle.UnpicklingError(f"this version of Python cannot read {name}() at {filename}:{line}")
    code = on_line[position]
    names = {"__name__": _UNPICKLED, _source.OWN_TEXT: text}
    return FunctionType(code, names, name, None, tuple(CellType() for _ in code.co_freevars))


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    free_names, attributes = state
    for name, value in free_names.items():
        holder = _functions.holder_of(function, name)
        if isinstance(holder, CellType):
            holder.cell_contents = value
        else:
            holder[name] = value
    for name, value in attributes.items():
        setattr(function, name, value)


def _reduce_class(of_class: type) -> Reduction:
    """For a class that the other side cannot import. Only what a kernel can use of it is kept."""
    if issubclass(of_class, enum.Enum):
        kind = next(base for base in of_class.__mro__ if base.__module__ == "enum")
        return _make_enum, (
            kind,
            of_class.__name__,
            {name: of_class[name].value for name in of_class.__members__},
        )
    if _aggregates.is_aggregate_class(of_class):
        return (
            _make_aggregate_class,
            _aggregate_shape(of_class),
            _written_members(of_class),
            None,
            None,
            _fill_class,
        )
    members = {name: getattr(of_class, name) for name in _own_names(of_class) if not name.startswith("_")}
    bases = tuple(base for base in of_class.__mro__ if base.__module__ == "builtins")[:1]
    return types.new_class, (of_class.__name__, bases), members, None, None, _fill_class


def _aggregate_shape(of_class: type) -> tuple[Any, ...]:
    fields = _aggregates.describe_fields(of_class)
    options = getattr(of_class, "__dataclass_params__", None)
    if options is None:
        return of_class.__name__, fields, None
    field_options = {name: _aggregates.field_options(of_class, name) for name, _, _ in fields}
    return (
        of_class.__name__,
        fields,
        options.frozen,
        {"eq": options.eq, "order": options.order},
        field_options,
    )


def _own_names(of_class: type) -> list[str]:
    return sorted(
        {name for base in of_class.__mro__ if not _is_library(base.__module__) for name in vars(base)}
    )


def _written_members(of_class: type) -> dict[str, Any]:
    members = {}
    for name in _own_names(of_class):
        kind, member = _aggregates.describe_member(of_class, name) or ("", None)
        if kind and (kind != "attribute" or not name.startswith("_")):
            members[name] = _DESCRIPTORS[kind](member) if kind in _DESCRIPTORS else member
    return members


def _make_enum(kind: Any, name: str, members: dict[str, Any]) -> Any:
    return kind(name, members, module=_UNPICKLED)


def _make_aggregate_class(
    name: str,
    fields: tuple[tuple[str, Any, Any], ...],
    frozen: bool | None,
    comparisons: dict[str, Any] | None = None,
    field_options: dict[str, tuple[bool, bool, bool]] | None = None,
) -> type:
    """A named tuple if `frozen` is None, else a dataclass. Older pickles end with `frozen`."""
    if frozen is None:
        defaults = [default[0] for _, _, default in fields if default]
        made: type = namedtuple(name, [field for field, _, _ in fields], defaults=defaults)  # type: ignore[misc]
        made.__annotations__ = {field: annotation[0] for field, annotation, _ in fields if annotation}
        return made
    specifications = []
    for field, annotation, default in fields:
        init, kw_only, compare = (field_options or {}).get(field, (True, False, True))
        factory: Any = functools.partial(_first, default) if default else dataclasses.MISSING
        options = dataclasses.field(default_factory=factory, init=init, kw_only=kw_only, compare=compare)
        specifications.append((field, annotation[0], options))
    return dataclasses.make_dataclass(name, specifications, frozen=frozen, **(comparisons or {}))


def _first(values: tuple[Any, ...]) -> Any:
    return values[0]


def _fill_class(of_class: type, members: dict[str, Any]) -> None:
    of_class.__module__ = _UNPICKLED
    for name, member in members.items():
        setattr(of_class, name, member)
