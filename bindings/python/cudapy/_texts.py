"""The elements and the fields that hold text. In compiled code each is an instance that holds its characters' codes."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, ClassVar

import numpy as np

import cudapy as cp
from cudapy import _layouts, _overloads


def _codes(text: Any) -> Any:
    """Of a string that is known at compile time."""


def _choose_codes(text: Any) -> Any:
    if not hasattr(text, "literal_value"):
        return None
    codes = tuple(map(ord, text.literal_value))
    return lambda text: codes


_overloads.add(_codes, _overloads.Overload(_choose_codes, prefer_literal=True))


def _padded(text: Any, length: Any) -> Any:
    """At least that many codes."""
    if not isinstance(text, (_Text, str, tuple)):
        cp._refuse("a field of text takes, and compares with, only another or a string")
    codes = text.codes if isinstance(text, _Text) else text if isinstance(text, tuple) else _codes(text)
    return codes + (0,) * (length - len(codes))


@dataclasses.dataclass(frozen=True, eq=False)
class _Text:
    codes: Any
    _length: ClassVar[int]
    _code: ClassVar[Any]

    @classmethod
    def _cudapy_convert(cls, text: Any) -> Any:
        """What is too long is cut, as in NumPy."""
        codes = _padded(text, cls._length)[: cls._length]
        if cls._code == np.uint8 and not isinstance(text, (cls, tuple)) and max(codes) > 127:
            raise ValueError("a field of bytes takes only ASCII text")
        return cls(tuple(cls._code(code) for code in codes))

    def __eq__(self, other: Any) -> Any:
        theirs = _padded(other, self._length)
        return _padded(self, len(theirs)) == theirs

    def __ne__(self, other: Any) -> Any:
        return not self == other


@functools.cache
def as_record(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A structured dtype with the same bytes, which stands for it."""
    code = np.dtype(np.uint8 if dtype.kind == "S" else np.uint32)
    length = dtype.itemsize // code.itemsize
    members = {"_length": length, "_code": code, "_cudapy_dtype": dtype, "__module__": __name__}
    return _layouts.aggregate_dtype(type(str(dtype), (_Text,), members), [np.dtype((code, (length,)))])
