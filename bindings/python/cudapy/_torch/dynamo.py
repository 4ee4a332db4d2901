"""What `torch.compile` runs in the place of a launch.

It interprets this file's Python on symbolic values, as far as the call of `_launch`, which goes into its graph. Only
tensors, numbers and tuples of them can cross there, so every other object crosses by its number in a table.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from cudapy import _aggregates, _native
from cudapy._torch import operators, watchers
from cudapy._torch.library import torch
from cudapy.cuda_array import CudaArray
from cudapy.kernels import Kernel

_objects: dict[int, Any] = {}


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _remember(value: Any) -> None:
    _objects[id(value)] = value


# In PyTorch 2.11, such a function takes an instance only as its `self`.
_OWN_CLASSES = (Kernel, _native.Launch, _native.Stream, CudaArray)
for _class in _OWN_CLASSES:
    setattr(_class, "_remember", _remember)  # noqa: B010


def _encoded(value: Any) -> tuple[Any, ...]:
    if value is None or isinstance(value, (torch.Tensor, int, float, complex, str)):
        return "plain", value
    if isinstance(value, np.ndarray):
        return "numpy", torch.from_numpy(value)
    if isinstance(value, dict):
        return "dict", _encoded(tuple(value.keys())), _encoded(tuple(value.values()))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "instance", _encoded(type(value)), _encoded(tuple(value))
    if isinstance(value, (tuple, list)):
        return "list" if isinstance(value, list) else "tuple", *[_encoded(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
        return "instance", _encoded(type(value)), _encoded(fields)
    if isinstance(value, _OWN_CLASSES):
        value._remember()  # type: ignore[union-attr]
    else:
        _remember(value)
    return "object", id(value)


def _decoded(code: tuple[Any, ...]) -> Any:
    kind, *rest = code
    if kind == "numpy":
        return operators.HostArray(rest[0]) if watchers.is_tracing() else rest[0].numpy()
    if kind in ("plain", "object"):
        return rest[0] if kind == "plain" else _objects[rest[0]]
    parts = list(map(_decoded, rest))
    if kind == "dict":
        return dict(zip(*parts, strict=True))
    return (
        _aggregates.make_aggregate(*parts)
        if kind == "instance"
        else parts
        if kind == "list"
        else tuple(parts)
    )


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _launch(code: tuple[Any, ...]) -> None:
    """It is called with fake tensors, then perhaps under another tracer, and by the simplest back ends with real ones."""
    target, geometry, stream, arguments, keywords = _decoded(code)
    if isinstance(target, _native.Launch) and watchers.is_tracing():
        _native.unobserved(watchers.call, target, arguments, keywords)
    elif isinstance(target, _native.Launch):
        target(*arguments, **keywords)
    elif watchers.is_tracing():
        _native.unobserved(operators.trace_launch, target, geometry, stream, arguments, keywords)
    else:
        operators.launch_of(target, geometry, stream)(*arguments, **keywords)


class TracedLaunch:
    """`target` is a kernel, or a launch that was made outside the compiled function."""

    def __init__(self, target: Any, geometry: Any, stream: Any, instance: tuple[Any, ...] = ()) -> None:
        self.target, self.geometry, self.stream, self.instance = target, geometry, stream, instance

    def _bind(self, instance: object) -> TracedLaunch:
        return TracedLaunch(self.target, self.geometry, self.stream, (instance,))

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        _launch(_encoded((self.target, self.geometry, self.stream, self.instance + arguments, keywords)))


def by_count(kernel: Any, *threads: Any, stream: Any = None, shared_bytes: int = 0) -> TracedLaunch:
    return TracedLaunch(kernel, (threads[0] if len(threads) == 1 else threads, None, shared_bytes), stream)


def on_grid(kernel: Any, grid: Any, block: Any, stream: Any = None, shared_bytes: int = 0) -> TracedLaunch:
    return TracedLaunch(kernel, (grid, block, shared_bytes), stream)
