"""`__array_function__`: the NumPy functions that run on a `CudaArray`'s device. Any other is a TypeError."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from cudapy import _library, creation
from cudapy._numpy import elements, libraries, library, linalg, repeats, shapes
from cudapy._placement import in_foreign_stream, place
from cudapy.cuda_array import CudaArray

Function = Callable[..., Any]


def _truth(function: Function) -> Function:
    return lambda *args, **keywords: bool(library.call(_path_of(function), args, keywords))


def _in_place(function: Function) -> Function:
    return lambda *args, **keywords: library.call(_path_of(function), args, keywords, writes_first=True)


def _delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    """A slice cannot be an argument of compiled code."""
    positions = np.arange(*obj.indices(np.size(arr, axis))) if isinstance(obj, slice) else obj
    return library.call("numpy.delete", (arr, positions, axis), {})


def _path_of(function: Function) -> str:
    return f"{function.__module__}.{function.__name__}"


def _on_stand_ins(function: Function) -> Function:
    """For a function that looks only at shapes and dtypes."""

    def stand_in(value: Any) -> Any:
        return (
            np.broadcast_to(np.zeros((), value.dtype), value.shape) if isinstance(value, CudaArray) else value
        )

    return lambda *args, **keywords: function(*map(stand_in, args), **keywords)


# What is not the array library's: views, which need no kernel; joins of any number of arrays; and ufuncs in all
# but name, whose dtypes NumPy chooses.
_OFFERED: dict[Function, Function] = {
    **linalg.FUNCTIONS,
    np.where: elements.where,
    np.clip: elements.clip,
    **dict.fromkeys((np.round, np.around), elements.around),
    np.isclose: elements.isclose,
    np.allclose: elements.allclose,
    np.array_equal: _truth(np.array_equal),
    **{
        function: _in_place(function)
        for function in (np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask)
    },
    # NumPy's own code for these calls only the others here.
    **{
        function: inspect.unwrap(function)
        for function in (
            np.array_split,
            np.split,
            np.hsplit,
            np.vsplit,
            np.dsplit,
            np.rollaxis,
            np.unique_all,
            np.unique_counts,
            np.unique_inverse,
        )
    },
    np.array_equiv: _truth(np.array_equiv),
    np.fix: np.trunc,
    np.sinc: lambda x: library.call("numpy.sinc", (x,), {}),
    np.delete: _delete,
    np.angle: elements.angle,
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.copy: lambda a, order="K": a.copy(order),
    np.astype: CudaArray.astype,
    np.reshape: lambda a, shape, order="C", *, copy=None: a.reshape(shape, order=order, copy=copy),
    np.ravel: CudaArray.ravel,
    np.transpose: lambda a, axes=None: a.transpose(axes),
    np.swapaxes: CudaArray.swapaxes,
    np.squeeze: CudaArray.squeeze,
    np.moveaxis: shapes.moveaxis,
    np.expand_dims: shapes.expand_dims,
    np.flip: shapes.flip,
    np.concatenate: shapes.concatenate,
    np.stack: shapes.stack,
    **({np.unstack: shapes.unstack} if hasattr(np, "unstack") else {}),
    np.broadcast_to: creation.broadcast_to,
    np.empty_like: creation.empty_like,
    np.zeros_like: creation.zeros_like,
    np.ones_like: creation.ones_like,
    np.full_like: creation.full_like,
    **{
        function: _on_stand_ins(function)
        for function in (
            np.shape,
            np.ndim,
            np.size,
            np.result_type,
            np.can_cast,
            np.iscomplexobj,
            np.isrealobj,
        )
    },
}


def _made_on_host(function: Function) -> Function:
    return lambda *args, device, **keywords: place(function(*args, **keywords), device=device)


def _array(a: Any, dtype: Any = None, *, ndmin: int = 0, subok: bool = False, **keywords: Any) -> CudaArray:
    del subok
    made = creation.array(a, dtype, **keywords)
    return made[(None,) * (ndmin - made.ndim)] if ndmin > made.ndim else made


# They come here by `like=`, whose array gives the device.
_MAKERS: dict[Function, Function] = {
    np.array: _array,
    np.asarray: creation.asarray,
    np.asanyarray: creation.asarray,
    np.ascontiguousarray: functools.partial(_array, order="C", copy=None, ndmin=1),
    np.asfortranarray: functools.partial(_array, order="F", copy=None, ndmin=1),
    np.empty: creation.empty,
    np.zeros: creation.zeros,
    np.ones: creation.ones,
    np.full: creation.full,
    **{
        function: _made_on_host(function)
        for function in (
            np.arange,
            np.eye,
            np.identity,
            np.tri,
            np.frombuffer,
            np.fromfile,
            np.fromfunction,
            np.fromiter,
            np.loadtxt,
        )
    },
}


@functools.cache
def _library_path(function: Function) -> str | None:
    """If the array library alone serves it."""
    is_special = function in _MAKERS or function in _OFFERED
    if is_special or function.__module__ in libraries.MODULES or not _library.offers(_path_of(function)):
        return None
    return _path_of(function)


def call_plainly(function: Function, args: Any, keywords: dict[str, Any]) -> Any:
    """The short way. It gives NotImplemented if the call must go through `dispatch`."""
    path = _library_path(function)
    if path is not None:
        return library.call_plainly(path, args, keywords)
    return NotImplemented if keywords else repeats.again(function, args)


def _is_plain(kind: Any) -> bool:
    """A subclass of NumPy's array with functions of its own, such as one with units, must get its turn."""
    return issubclass(kind, CudaArray) or kind.__array_function__ is np.ndarray.__array_function__


@in_foreign_stream
def dispatch(
    model: CudaArray, function: Function, types: Collection[type], /, *args: Any, **keywords: Any
) -> Any:
    if not all(map(_is_plain, types)):
        return NotImplemented
    if function in _MAKERS:
        return _MAKERS[function](*args, **{**keywords, "device": model.device})
    if function in _OFFERED:
        try:
            return _OFFERED[function](*args, **keywords)
        except TypeError as error:
            absent = [name for name in keywords if f"unexpected keyword argument '{name}'" in str(error)]
            if not absent:
                raise
            raise libraries.not_offered(f"the keyword {absent[0]}= of numpy.{function.__name__}") from None
    if function.__module__ in libraries.MODULES:
        return libraries.call(function, args, keywords)
    if (path := _library_path(function)) is None:
        raise libraries.not_offered(_path_of(function))
    return library.call(path, args, keywords)
