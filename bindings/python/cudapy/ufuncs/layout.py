"""The layout of a generalised ufunc, such as `(m,n),(n,p)->(m,p)`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cudapy._parallel.operands import Shape, broadcast_shapes

Core = tuple[str, ...]

_DIMENSION = r"(?:[^\W\d]\w*|[0-9]+)"
_CORE = rf"\((?:{_DIMENSION}(?:,{_DIMENSION})*,?)?\)"
_CORES = rf"{_CORE}(?:,{_CORE})*"


def _cores_in(text: str) -> list[Core]:
    return [tuple(filter(None, inside.split(","))) for inside in re.findall(r"\((.*?)\)", text)]


def _spelt(core: Core) -> str:
    return f"({','.join(core)})"


class Layout:
    """The names of each argument's last axes. A number fixes an extent."""

    def __init__(self, text: object) -> None:
        self.text = "".join(text.split()) if isinstance(text, str) else ""
        if not re.fullmatch(rf"{_CORES}(?:->(?:{_CORES})?)?", self.text):
            raise ValueError(f"{text!r} is not a layout; write one such as '(m,n),(n,p)->(m,p)' or '(n)->()'")
        inputs, _, outputs = self.text.partition("->")
        self.inputs, self.outputs = _cores_in(inputs), _cores_in(outputs)
        self.cores = self.inputs + self.outputs

    def match(self, name: str, shapes: Sequence[Shape | None]) -> tuple[Shape, list[Shape]]:
        """The shape of the loop and of each core, for arguments of these shapes. A new output's is None."""
        extents = {axis: int(axis) for core in self.cores for axis in core if axis.isdigit()}
        loops = []
        for position, (shape, core) in enumerate(zip(shapes, self.cores, strict=True), 1):
            if shape is None:
                continue
            subject = f"argument {position} of {name}() has shape {shape}, but its layout is {_spelt(core)}"
            if len(shape) < len(core):
                raise ValueError(f"{subject}, which needs at least {len(core)} axes")
            loops.append(shape[: len(shape) - len(core)])
            for axis, extent in zip(core, shape[len(loops[-1]) :], strict=True):
                if extents.setdefault(axis, extent) != extent:
                    raise ValueError(
                        f"{subject} in {self.text}, where {axis} is {extents[axis]}, not {extent}"
                    )
        if unknown := [axis for core in self.outputs for axis in core if axis not in extents]:
            raise ValueError(
                f"no input of {name}() gives the extent {unknown[0]} in {self.text}; pass the output array"
            )
        return broadcast_shapes(loops), [tuple(extents[axis] for axis in core) for core in self.cores]
