"""One record of a `CudaArray`, which like NumPy's is a reference into its array."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from cudapy.cuda_array import CudaArray


class Record(np.void):  # type: ignore[misc]
    """Shows a copy on the host. A store to a field goes to the array too, and any other store is refused."""

    _view: CudaArray
    _copy: np.ndarray[Any, Any]

    def __getitem__(self, field: Any) -> Any:
        if not isinstance(field, (str, int)):
            return self._plain()[field]
        name, dtype = self._name_of(field), self._copy.dtype[field]
        if dtype.shape:
            array = _read_only(self._copy[name]).view(_ArrayField)
            array._view, array._copy = self._view[name], self._copy[name]
            return array
        return self._plain()[field] if dtype.names is None else record_at(self._view[name], self._copy[name])

    def __setitem__(self, field: Any, value: Any) -> None:
        name = self._name_of(field)
        self._view[name] = value
        self._copy[name] = self._view[name].numpy()

    def _name_of(self, field: Any) -> Any:
        return (self._copy.dtype.names or ())[field] if isinstance(field, int) else field

    def _plain(self) -> Any:
        return _read_only(self._copy)[()]

    def __repr__(self) -> str:
        return repr(self._plain())

    def __reduce__(self) -> Any:
        return self._plain().__reduce__()


class _ArrayField(np.ndarray[Any, Any]):
    """The same for a field that is an array. What is made of it is NumPy's own."""

    _view: CudaArray
    _copy: np.ndarray[Any, Any]

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        if not hasattr(self, "_view"):
            np.asarray(self)[index] = value
            return
        self._view[index] = value
        self._copy[...] = self._view.numpy()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _read_only(host: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return np.broadcast_to(host, host.shape)


def record_at(view: CudaArray, copy: np.ndarray[Any, Any]) -> Any:
    """`view` has no axes, and `copy` holds its element."""
    record: Any = _read_only(copy).view(np.dtype((Record, copy.dtype)))[()]
    record._view, record._copy = view, copy
    return record
