"""Takes tuples, lists, dicts, named tuples and dataclasses apart, and puts them together again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cudapy import _aggregates, _native


def _parts(value: Any, opens_objects: bool) -> Iterable[Any] | None:
    if isinstance(value, (_native.Array, float)):
        return None
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list):
        return value
    if _aggregates.is_aggregate(value) or (opens_objects and _aggregates.is_plain_class(type(value))):
        return _aggregates.field_values(value)
    return None


def leaves(value: Any, *, opens_objects: bool = False) -> Iterator[Any]:
    """Depth first."""
    parts = _parts(value, opens_objects)
    if parts is None:
        yield value
    for part in parts or ():
        yield from leaves(part, opens_objects=opens_objects)


def mapped(convert: Callable[[Any], Any], value: Any, *, opens_objects: bool = False) -> Any:
    """With each leaf converted. A part in which nothing changes is the same object."""
    parts = _parts(value, opens_objects)
    if parts is None:
        return convert(value)
    made = [mapped(convert, part, opens_objects=opens_objects) for part in parts]
    if all(new is old for new, old in zip(made, parts, strict=True)):
        return value
    if isinstance(value, dict):
        entries = value.copy()
        entries.update(zip(value, made, strict=True))
        return entries
    if isinstance(value, list):
        return made
    instance = _aggregates.make_aggregate(type(value), made)
    for name, attribute in getattr(value, "__dict__", {}).items():
        vars(instance).setdefault(name, attribute)
    return instance


def refilled(model: Any, values: Iterable[Any], *, opens_objects: bool = False) -> Any:
    """The model's structure, with these leaves."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), model, opens_objects=opens_objects)


def outline(model: Any) -> Any:
    """A structure for `refilled` that holds none of the model's leaves."""
    return mapped(lambda _: object(), model)


def matching(model: Any, value: Any, what: str) -> Iterator[Any]:
    """The parts of `value` that lie where the model has leaves. A dict's order does not matter."""
    parts, given = _parts(model, False), _parts(value, False)
    if parts is None:
        yield value
        return
    if isinstance(model, dict):
        given = (
            [value[key] for key in model]
            if isinstance(value, dict) and value.keys() == model.keys()
            else None
        )
    elif isinstance(value, dict):
        given = None
    if given is None or len(list(given)) != len(list(parts)):
        raise TypeError(
            f"{what} must have the structure of what it belongs to, a {type(model).__name__} of "
            f"{len(list(parts))}, but is a {type(value).__name__} that differs from it"
        )
    for part, other in zip(parts, given, strict=True):
        yield from matching(part, other, what)
