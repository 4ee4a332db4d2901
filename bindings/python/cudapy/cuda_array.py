"""The array type."""

from __future__ import annotations

import dataclasses
import importlib
import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cudapy import _host_data, _indexing, _interchange, _native, _observed, _placement, _records, types
from cudapy._host_data import HostArray
from cudapy._native import Device
from cudapy._numba_members import NumbaMembers
from cudapy._numpy.arithmetic import Arithmetic
from cudapy._placement import place, resolve_order

__all__ = ["CudaArray"]

_PICKLE_VERSION = 1
_SHORT_FLAGS = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}


@dataclasses.dataclass(frozen=True)
class Flags:
    """NumPy's commonest flags, as attributes or as `flags["C_CONTIGUOUS"]`."""

    c_contiguous: bool
    f_contiguous: bool
    writeable: bool

    def __getitem__(self, name: str) -> bool:
        return bool(vars(self)[_SHORT_FLAGS.get(name, name.lower())])


class CudaArray(_native.Array, Arithmetic, NumbaMembers):
    """An N-dimensional array on a GPU or on the CPU device.

    `CudaArray(data)` copies. Python's floats become `float32` and its ints `int32`, unless a value needs
    more. Rows of different lengths make a ragged array.
    """

    __slots__ = ("__weakref__", "_host", "_is_scalar")
    _host: HostArray
    _is_scalar: bool

    def __new__(cls, data: object, dtype: object = None, *, device: object = None) -> CudaArray:
        if (ragged := _placement.wanted_ragged_dtype(data, dtype)) is not None:
            return super().__new__(cls, _placement.from_rows(data, ragged, device))
        if dtype is None and _host_data.is_python_data(data):
            data = _host_data.narrowed(data)
        return super().__new__(cls, place(data, dtype, device=device, copy=True))

    # The names of the 2015 CudaPy.

    @staticmethod
    def allocate(length: Any, elem_type: object = np.float32) -> CudaArray:
        """A zeroed array."""
        return _native.zeros(length, elem_type, "C", None, None)

    def toList(self) -> Any:
        return self.tolist()

    def toHost(self) -> Any:
        return self.tolist()

    def length(self) -> int:
        return len(self)

    def elemType(self) -> types.Type:
        """The type of `self[0]`: a scalar type, or a pointer to the elements of a row."""
        element: types.Type = types.from_dtype(self.dtype)
        for _ in self.shape[1:]:
            element = types.Pointer(element)
        return element

    # To and from the host.

    def numpy(self) -> HostArray:
        """A copy on the host, once the work before it has ended."""
        return self.copy_to_host()

    get = numpy

    def _values(self) -> HostArray:
        return _host_data.readable(self.numpy())

    def tolist(self) -> Any:
        if self.is_ragged:
            return [row.tolist() for row in self]
        return self._values().tolist()

    def item(self, *position: Any) -> Any:
        if position:
            key = position[0] if len(position) == 1 else position
            if not isinstance(key, tuple):
                key = np.unravel_index(range(self.size)[key], self.shape)
            return self[key].item()
        if self.size != 1:
            raise ValueError(f"only an array of one element is a Python scalar, and this one has {self.size}")
        return self._values().item()

    def copy_to_host(self, ary: HostArray | None = None, stream: object = None) -> HostArray:
        """Copies into `ary`, or a new array. Given a stream and pinned memory, it returns without waiting."""
        if self.is_ragged:
            raise TypeError("a ragged array has no NumPy form; use tolist(), or copy each row")
        if ary is None:
            ary = np.empty(self.shape, self.dtype, "F" if resolve_order(self, "K") == "F" else "C")
        elif isinstance(ary, np.void) and ary.dtype.names is not None:
            _check_alike(self, np.asarray(ary))
            ary.setfield(self.numpy().reshape(()), ary.dtype)
            return ary
        elif not isinstance(ary, np.ndarray):
            raise TypeError(f"copy_to_host() copies into a NumPy array, not {type(ary).__name__}")
        else:
            _check_alike(self, ary)
        target = _native.view_ndarray(ary.view(self.dtype))
        _placement.refuse_in_capture(self, stream)
        _native.assign(target, self._shaped_like(target), stream, False)
        return ary

    def copy_to_device(self, ary: Any, stream: object = None) -> None:
        """Copies an array of the same shape and type into this one."""
        source = _placement.source_for(self, ary, stream)
        _check_alike(self, source)
        _native.assign(self, source.view(self.dtype)._shaped_like(self), stream, False)

    def _shaped_like(self, other: CudaArray) -> CudaArray:
        return self if self.shape == other.shape else self.reshape(other.shape)

    def to_host(self, stream: object = None) -> HostArray:
        """Copies back into the array that `cuda.to_device` was given, as in NumbaPro."""
        return self.copy_to_host(getattr(self, "_host", None), stream)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is not False:
            return np.asarray(self.numpy(), dtype)
        if self.device.is_gpu or self.is_ragged:
            raise ValueError("NumPy cannot view this array without a copy")
        _interchange.lend_through_dlpack(self, None)
        return np.asarray(_native.share_with_numpy(self), dtype, copy=False)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"the truth value of an array of {self.size} elements is ambiguous; use any() or all()"
            )
        _observed.before_test(self)
        return bool(_native.unobserved(self.item))

    def _scalar(self) -> Any:
        if self.size != 1:
            raise TypeError(
                f"only an array of one element converts to a number, and this one has {self.size}; "
                "index it, or use a function of NumPy's, such as np.sin for math.sin"
            )
        return self.item()

    def __int__(self) -> int:
        _observed.before_test(self)
        return int(_native.unobserved(self._scalar))

    def __float__(self) -> float:
        return float(self._scalar())

    def __complex__(self) -> complex:
        return complex(self._scalar())

    def __index__(self) -> int:
        if self.ndim != 0 or self.dtype.kind not in "iu":
            raise TypeError("only an integer array with no axes can be an index")
        return int(self)

    # Indexing.

    def __getitem__(self, index: Any) -> Any:
        """A view, or for an array index a copy. One element is a NumPy scalar, and waits for the device."""
        if isinstance(index, str):
            return _indexing.field_view(self, index)
        key = _indexing.as_key(index)
        if self.is_ragged and len(key) > 1:
            return (
                self[key[0]][key[1:]]
                if not isinstance(key[0], slice)
                else _refuse_ragged("sliced on two axes")
            )
        if not _indexing.is_basic(key):
            return self._selection().read(self, key)
        view = _native.basic_view(self, key)
        if view.ndim or any(part is Ellipsis for part in key):
            return view
        if self.is_ragged:
            return _native.rows(view)[0]
        return _observed.element(view) if self.dtype.names is None else _records.record_at(view, view.numpy())

    @_placement.in_foreign_stream
    def __setitem__(self, index: Any, value: object) -> None:
        key = _indexing.as_key(index)
        if self.is_ragged and key and isinstance(key[0], (int, np.integer)):
            self[key[0]][key[1:]] = value
        elif isinstance(index, str):
            _indexing.field_view(self, index)[...] = value
        elif _indexing.is_basic(key):
            _native.assign(
                _native.basic_view(self, key),
                _placement.source_for(self, value, None, self.dtype),
                None,
                True,
            )
        elif self.readonly:
            raise ValueError("the assignment's destination is read-only")
        else:
            self._selection().write(self, key, value)

    def _selection(self) -> Any:
        from cudapy import _selection

        return _refuse_ragged("indexed by an array") if self.is_ragged else _selection

    def __iter__(self) -> Iterator[Any]:
        if self.is_ragged:
            return iter(_native.rows(self))
        if self.ndim != 1 or _observed.is_differentiated(self):
            return map(self.__getitem__, range(len(self)))
        host = self._values()
        if self.dtype.names is None:
            return iter(host)
        return (_records.record_at(self[at, ...], host[at, ...]) for at in range(len(self)))

    def fill(self, value: object) -> None:
        self[...] = value

    # Views and copies.

    def is_c_contiguous(self) -> bool:
        return _native.is_contiguous(self, "C")

    def is_f_contiguous(self) -> bool:
        return _native.is_contiguous(self, "F")

    @property
    def flags(self) -> Flags:
        return Flags(self.is_c_contiguous(), self.is_f_contiguous(), not self.readonly)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> CudaArray:
        """A view where the strides allow one, else a copy. One extent may be -1."""
        extents = _packed(shape)
        if resolve_order(self, order) == "F":
            return self.T.reshape(extents[::-1], copy=copy).T
        view = _native.reshaped_view(self, extents)
        if view is not None and not copy:
            return view
        if copy is False:
            raise ValueError(
                f"an array with strides {self.strides} cannot take the shape {extents} without a copy"
            )
        return self.copy().reshape(extents)

    def ravel(self, order: str = "C") -> CudaArray:
        flat = self._flat(order, copy=None)
        return flat if flat.is_c_contiguous() else flat.copy()

    def flatten(self, order: str = "C") -> CudaArray:
        return self._flat(order, copy=True)

    def _flat(self, order: str, *, copy: bool | None) -> CudaArray:
        if order == "K":
            return self.transpose(_axes_in_memory_order(self)).reshape(-1, copy=copy)
        return self.reshape(-1, order=order, copy=copy)

    def transpose(self, *axes: Any) -> CudaArray:
        return _native.transpose(self, _packed(axes) if axes and axes[0] is not None else None)

    @property
    def T(self) -> CudaArray:
        return _native.transpose(self, None)

    @property
    def mT(self) -> CudaArray:
        if self.ndim < 2:
            raise ValueError("matrix transpose with ndim < 2 is undefined")
        return self.swapaxes(-1, -2)

    def swapaxes(self, axis1: int, axis2: int) -> CudaArray:
        axes = list(range(self.ndim))
        first, second = normalize_axis_tuple((axis1, axis2), self.ndim, allow_duplicate=True)
        axes[first], axes[second] = second, first
        return _native.transpose(self, axes)

    def squeeze(self, axis: int | tuple[int, ...] | None = None) -> CudaArray:
        return self.reshape(np.broadcast_to(0, self.shape).squeeze(axis).shape)

    def view(self, dtype: object = None) -> CudaArray:
        """The same bytes, as another type if one is given."""
        if dtype is None:
            return _native.view(self, 0, self.shape, self.strides, None)
        view = _native.reinterpret(self, dtype)
        _observed.check_view(view)
        return view

    def _part(self, position: int) -> CudaArray:
        part = np.finfo(self.dtype).dtype
        return _native.view(
            self, position * part.itemsize if self.size else 0, self.shape, self.strides, part
        )

    @property
    def real(self) -> CudaArray:
        return self._part(0) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> CudaArray:
        if self.dtype.kind == "c":
            return self._part(1)
        return _native.broadcast_to(_native.zeros((), self.dtype, "C", self.device, None), self.shape)

    def copy(self, order: str = "C") -> CudaArray:
        return self.astype(self.dtype, order)

    def astype(self, dtype: object, order: str = "K", *, copy: bool = True) -> CudaArray:
        """Casts as a kernel does: a float that an integer type cannot hold saturates."""
        return place(self, dtype, order=order, copy=copy or None)

    def to_device(self, device: object, /, *, stream: object = None) -> CudaArray:
        """This array if it is there already, else a copy."""
        return place(self, device=device, stream=stream)

    def __copy__(self) -> CudaArray:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> CudaArray:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        """The elements travel, and land on the current device of the process that loads them."""
        return _unpickle, (_PICKLE_VERSION, self.dtype, list(self) if self.is_ragged else self.numpy())

    # Other libraries.

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not (self.device.is_gpu or _interchange.cpu_stands_in()) or self.is_ragged:
            raise AttributeError("only a rectangular array on a GPU has a __cuda_array_interface__")
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (self.ptr if self.size else 0, self.readonly),
            "strides": None if self.is_c_contiguous() else self.strides,
            "stream": _interchange.lend_through_interface(self),
        }

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        namespace = importlib.import_module("cudapy.array_api")
        if api_version not in (None, *namespace.VERSIONS):
            raise ValueError(f"the array API's version is one of {namespace.VERSIONS}, not {api_version!r}")
        return namespace

    def __dlpack_device__(self) -> tuple[int, int]:
        return (
            _interchange.DLPACK_CUDA if self.device.is_gpu else _interchange.DLPACK_CPU,
            self.device.ordinal,
        )

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        exported = self
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if copy is False:
                raise BufferError(
                    f"the array is on {self.device}, and cannot reach another device without a copy"
                )
            exported = self.to_device(_interchange.dlpack_device(dl_device))
        elif copy:
            exported = self.copy("K")
        _interchange.lend_through_dlpack(exported, stream)
        return _native.to_capsule(
            exported, max_version is not None and max_version[0] >= 1, exported is not self
        )

    # Text.

    @_observed.for_display
    def _text(self, **options: Any) -> str:
        if self.is_ragged:
            return "[" + ", ".join(row._text(**options) for row in self) + "]"
        settings = np.get_printoptions()
        if self.size <= settings["threshold"]:
            return np.array2string(self._values(), **options)
        return np.array2string(_corners(self, settings["edgeitems"]), threshold=0, **options)

    @_observed.for_display
    def __str__(self) -> str:
        return str(self[()]) if self.ndim == 0 else self._text()

    @_observed.for_display
    def __format__(self, specification: str) -> str:
        return format(self[()] if self.ndim == 0 else str(self), specification)

    def __repr__(self) -> str:
        prefix = f"{type(self).__name__}("
        dtype = self.dtype if self.dtype.names else types.from_dtype(self.dtype)
        elements = self._text(separator=", ", prefix=prefix)
        summarised = self.size > np.get_printoptions()["threshold"] or (self.size == 0 and self.ndim > 1)
        shape = f", shape={self.shape}" if summarised else ""
        return f"{prefix}{elements}{shape}, dtype={dtype}, device='{self.device}')"


def _unpickle(version: int, dtype: np.dtype[Any], contents: Any) -> CudaArray:
    if version != _PICKLE_VERSION:
        raise ValueError(
            f"this array was pickled in format {version}, and this cudapy reads {_PICKLE_VERSION}"
        )
    if isinstance(contents, list):
        return _placement.from_rows(contents, dtype, Device())
    return place(contents, dtype)


def _refuse_ragged(action: str) -> Any:
    raise TypeError(f"a ragged array cannot be {action}; take one row first")


def _packed(numbers: tuple[Any, ...]) -> tuple[int, ...]:
    """The integers of a call such as `reshape(2, 3)` or `reshape((2, 3))`."""
    is_packed = len(numbers) == 1 and type(numbers[0]) is not int and np.iterable(numbers[0])
    packed = numbers[0] if is_packed else numbers
    return tuple(map(operator.index, packed))


def _axes_in_memory_order(array: CudaArray) -> list[int]:
    """The widest stride first. NumPy's iterator settles ties and zero strides, on a stand-in with few bytes."""
    ranks = sorted({0, *map(abs, array.strides)})
    shape = [min(extent, 2) for extent in array.shape]
    strides = [ranks.index(abs(stride)) for stride in array.strides]
    stand_in = np.ndarray(shape, np.uint8, bytes(sum(strides) + 1), strides=strides)
    result = np.nditer([stand_in, None], ["zerosize_ok"], order="K").operands[1]
    return sorted(range(array.ndim), key=lambda axis: -result.strides[axis])


def _check_alike(array: CudaArray, other: CudaArray | HostArray) -> None:
    if other.dtype != array.dtype:
        raise TypeError(
            f"the arrays of a copy differ in type: {array.dtype} and {other.dtype}; convert one with astype()"
        )
    if [extent for extent in other.shape if extent != 1] != [extent for extent in array.shape if extent != 1]:
        raise ValueError(
            f"the arrays of a copy differ in shape: {array.shape} and {other.shape}; slice or reshape one"
        )


def _corners(array: CudaArray, edge: int) -> HostArray:
    """The elements that NumPy's summary shows, in an array just large enough to be summarised alike."""
    small = np.zeros([min(extent, 2 * edge + 1) for extent in array.shape], array.dtype)
    ends = [
        (slice(edge), slice(-edge, None)) if extent > 2 * edge else (slice(None),) for extent in array.shape
    ]
    for corner in itertools.product(*ends):
        small[corner] = array[corner].numpy()
    return _host_data.readable(small)
