"""Takes dtypes and types apart for the native module, and builds dtypes from their parts.

What NumPy cannot say goes in a dtype's metadata: the class of a record's elements, and the dtype of a ragged
row.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cudapy import _aggregates, _interchange

_ELEMENT_CLASS = "cudapy.class"
_ROW = "cudapy.row"
_SCALAR = "cudapy.scalar"

Field = tuple[str, np.dtype[Any], int, tuple[int, ...]]


def _metadata(dtype: np.dtype[Any]) -> Mapping[str, Any]:
    return {} if dtype.metadata is None else dtype.metadata


@functools.cache
def scalar_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        dtype: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        return np.dtype("V2", metadata={_SCALAR: name})
    return dtype


def is_bfloat16(dtype: object) -> bool:
    return (
        isinstance(dtype, np.dtype)
        and dtype.kind == "V"
        and _metadata(dtype).get(_SCALAR, dtype.name) == "bfloat16"
    )


def byte_range(shape: Sequence[int], strides: Sequence[int], item_bytes: int) -> tuple[int, int]:
    """From an array's first element, its lowest byte and the one after its highest. Both are 0 if it is empty."""
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    low = sum(reach for reach in reaches if reach < 0)
    return (0, 0) if 0 in shape else (low, low + sum(map(abs, reaches)) + item_bytes)


def row_dtype(element: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(object, metadata={_ROW: element})


def row_element(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """The dtype of a row's elements, if `dtype` is that of a ragged array."""
    element: np.dtype[Any] | None = _metadata(dtype).get(_ROW)
    return element


def element_class(dtype: np.dtype[Any]) -> type | None:
    """The class of a structured dtype's elements, which may be `tuple`; None for NumPy's records."""
    found: type | None = _metadata(dtype).get(_ELEMENT_CLASS)
    return found


def record_dtype(of_class: type | None, size: int, fields: Iterable[Field]) -> np.dtype[Any]:
    own: np.dtype[Any] | None = getattr(of_class, "_cudapy_dtype", None)
    if own is not None:
        return own
    layout: Any = {"names": [], "formats": [], "offsets": [], "itemsize": size}
    for name, dtype, offset, shape in fields:
        layout["names"].append(name)
        layout["formats"].append((dtype, shape) if shape else dtype)
        layout["offsets"].append(offset)
    made: np.dtype[Any] = (
        np.dtype(layout) if of_class is None else np.dtype(layout, metadata={_ELEMENT_CLASS: of_class})
    )
    return made


def aggregate_dtype(of_class: type, dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """Lays out the fields of a tuple, a named tuple or a dataclass as C would."""
    formats = list(dtypes)
    names = (
        [f"f{index}" for index in range(len(formats))]
        if of_class is tuple
        else _aggregates.field_names(of_class)
    )
    return np.dtype(list(zip(names, formats, strict=True)), align=True, metadata={_ELEMENT_CLASS: of_class})


def as_dtype(spelling: Any) -> np.dtype[Any]:
    """Takes what `np.dtype` does, our types and Numba's, and named tuple and dataclass classes."""
    from cudapy import types

    if isinstance(spelling, np.dtype):
        return spelling
    if types.is_numba_object(spelling) or getattr(spelling, "__origin__", None) is tuple:
        spelling = types.as_type(spelling)
    if isinstance(spelling, types.Element):
        return spelling.dtype
    if isinstance(spelling, types.Array) and spelling.ndim == 1:
        return row_dtype(as_dtype(spelling.dtype))
    if isinstance(spelling, types.Tuple):
        return aggregate_dtype(tuple, map(as_dtype, spelling.types))
    if _aggregates.is_aggregate_class(spelling):
        return aggregate_dtype(spelling, map(as_dtype, _aggregates.field_types(spelling)))
    if isinstance(spelling, str) and spelling == "bfloat16":
        return scalar_dtype(spelling)
    if isinstance(spelling, int):
        raise TypeError(
            f"{spelling} is not a dtype; a shape of several axes is one tuple, as in zeros((3, 4))"
        )
    dtype: np.dtype[Any] = np.dtype(spelling)
    return dtype


def describe_dtype(spelling: Any) -> tuple[Any, ...]:
    """("scalar", name), ("row", dtype) or ("record", class, size, fields)."""
    dtype = as_dtype(spelling)
    # Elsewhere an array of strings is far likelier to be a mistake.
    if _interchange.numba_is_replaced:
        dtype = _with_text_as_record(dtype)
    if dtype.names is not None:
        return (
            "record",
            element_class(dtype),
            dtype.itemsize,
            tuple(_field(dtype, name) for name in dtype.names),
        )
    if (element := row_element(dtype)) is not None:
        return "row", element
    if dtype.kind in "Mm":
        from cudapy import _times

        return "record", _times.class_of(dtype), 8, (("ticks", np.dtype(np.int64), 0, ()),)
    name = _metadata(dtype).get(_SCALAR, dtype.name)
    if name != "bfloat16" and (dtype.kind not in "biufc" or dtype.char in "gG" or dtype.isbuiltin == 2):
        raise TypeError(
            f"kernels have no dtype '{dtype}'; use booleans, integers, floats up to float64, complex numbers "
            "up to complex128, or records of them"
        )
    return "scalar", name


def _field(record: np.dtype[Any], name: str) -> Field:
    assert record.fields is not None
    dtype, offset = record.fields[name][:2]
    return name, _with_text_as_record(dtype.base), offset, dtype.shape


def _with_text_as_record(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind not in "SU" or not dtype.isnative or dtype.itemsize == 0:
        return dtype
    from cudapy import _texts

    return _texts.as_record(dtype)


def describe_type(spelling: Any) -> tuple[Any, ...]:
    """("scalar", dtype, weak), ("array", dtype, rank), ("record", dtype), ("aggregate", class, items) or
    ("constant", value). An aggregate's instance whose fields are types stands for its type."""
    from cudapy import types

    if spelling is float or spelling is complex:
        return "scalar", spelling, True
    if _aggregates.is_aggregate_class(type(spelling)):
        return "aggregate", type(spelling), _aggregates.field_values(spelling)
    if _aggregates.is_aggregate_class(spelling):
        return "aggregate", spelling, _aggregates.field_types(spelling)
    if isinstance(spelling, tuple):
        return "aggregate", None, spelling
    if not isinstance(spelling, (types.Type, type, np.dtype, str)) and not types.is_numba_object(spelling):
        return "constant", spelling
    described = types.as_type(spelling)
    if isinstance(described, types.Array):
        return "array", described.dtype, described.ndim
    if isinstance(described, types.Tuple):
        return "aggregate", None, described.types
    if isinstance(described, types.NumberClass):
        return "constant", described.instance_type
    if type(described) is types.Type:
        raise TypeError(
            f"the code depends on which {described} is passed, so its type is not enough; give the arguments "
            "themselves to the kernel's ptx()"
        )
    if isinstance(described, types.Record):
        return "record", described
    return ("constant", None) if described == types.void else ("scalar", described, False)
