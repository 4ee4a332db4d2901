"""Folds under a user's function: regrouped where that gives the same result, and else from left to right."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from cudapy import _layouts, _native
from cudapy._parallel import associativity, elementwise, inference
from cudapy._parallel.associativity import Associative
from cudapy._parallel.kernel_cache import Function, KernelCache
from cudapy._parallel.launching import for_each
from cudapy.cuda_array import CudaArray


@dataclasses.dataclass(frozen=True)
class Fold:
    """`combine` joins a total of `dtype` and an element. An `initial` value is a kernel's argument of that type."""

    combine: Function
    dtype: np.dtype[Any]
    cache: KernelCache
    declared_associative: bool = False

    def reduce(self, array: CudaArray, axes: Sequence[int], initial: object = None) -> CudaArray:
        """None of the axes is empty."""
        extents = array.shape
        kept = [axis for axis in range(len(extents)) if axis not in axes]
        shape = [extents[axis] for axis in kept]
        if 0 in shape:
            return self._empty(shape, array)
        if len(axes) == 1:
            blocks = _in_three_axes(array, axes[0])
        else:
            blocks = array.transpose([*kept, *sorted(axes)]).reshape(math.prod(shape), -1, 1)
        associative = self._associative(array)
        if associative is Associative.NO:
            totals = self._empty((blocks.shape[0], 1, blocks.shape[2]), array)
        else:
            combine = self._regrouped(associative)
            totals = self.cache.library("scans.fold")(combine, self.dtype, blocks)
            if initial is not None:
                elementwise.store(combine, [initial, totals], [totals], self.cache)
        self._in_order(_reduce_in_order, associative, blocks, initial, totals)
        return totals.reshape(shape)

    def scan(self, array: CudaArray, axis: int, initial: object = None) -> CudaArray:
        """With `initial` it is exclusive."""
        blocks = _in_three_axes(array, normalize_axis_index(axis, array.ndim))
        if array.size == 0:
            return self._empty(array.shape, array)
        associative = self._associative(array)
        if associative is Associative.NO:
            totals = self._empty(blocks.shape, array)
        else:
            totals = self.cache.library("scans.scan")(
                self._regrouped(associative), self.dtype, blocks, initial
            )
        self._in_order(_scan_in_order, associative, blocks, initial, totals)
        return totals.reshape(array.shape)

    def _in_order(
        self, body: Function, associative: Associative, blocks: CudaArray, initial: object, totals: CudaArray
    ) -> None:
        if associative is not Associative.YES:
            arguments = self.combine, blocks, initial, totals, self._is_due(associative)
            for_each(body, blocks.shape[2], blocks.shape[0], arguments, self.cache)

    def _empty(self, shape: Sequence[int], model: CudaArray) -> CudaArray:
        return _native.empty(shape, self.dtype, "C", model.device, None)

    def _associative(self, array: CudaArray) -> Associative:
        if self.cache.serial:
            return Associative.NO
        if self.declared_associative or associativity.is_known(self.combine):
            return Associative.YES
        notes = inference.notes_on(self.combine, self.dtype, self.cache)
        if "verdict" not in notes:
            trial = associativity.Trial(self.combine, self.dtype)
            notes["verdict"] = trial if trial.needs_real_elements else trial.on_made_up_values(array.device)
        verdict: Associative | associativity.Trial = notes["verdict"]
        return verdict if isinstance(verdict, Associative) else verdict.on_elements(array)

    def _is_due(self, associative: Associative) -> Any:
        """Tells from a row's last total whether the row must be folded in order."""
        if associative is Associative.NO:
            return _always
        return inference.notes_on(self.combine, self.dtype, self.cache).setdefault(
            "has_nan", _nan_test(self.dtype)
        )

    def _regrouped(self, associative: Associative) -> Function:
        combine = self.combine
        if associative is Associative.WITHOUT_NAN:
            notes = inference.notes_on(combine, self.dtype, self.cache)
            combine = notes.setdefault("keeping_nan", _keeping_nan(combine, self.dtype))
        return combine


def _in_three_axes(array: CudaArray, axis: int) -> CudaArray:
    shape = array.shape
    return array.reshape(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))


def _keeping_nan(combine: Function, held: Any) -> Function:
    """A total that shows a NaN is then computed again, in order."""
    has_nan = _nan_test(held)

    def combine_unless_nan(left: Any, right: Any) -> Any:
        return held(left) if has_nan(left) else held(right) if has_nan(right) else held(combine(left, right))

    return combine_unless_nan


def _always(_total: Any) -> Any:
    return True


def _is_nan(value: Any) -> Any:
    return any(_is_nan(item) for item in value) if isinstance(value, tuple) else value != value


def _nan_test(dtype: np.dtype[Any]) -> Function:
    if dtype.names is None:
        return _is_nan
    by_name = dataclasses.is_dataclass(_layouts.element_class(dtype))
    fields: Any = tuple(
        (name if by_name else at, _nan_test(dtype[name].base)) for at, name in enumerate(dtype.names)
    )

    def has_nan(value: Any) -> Any:
        return any(test(getattr(value, key) if by_name else value[key]) for key, test in fields)

    return has_nan


def _reduce_in_order(
    column: Any, row: Any, combine: Any, blocks: Any, initial: Any, totals: Any, is_due: Any
) -> None:
    elements, held = blocks[row, :, column], totals.dtype
    if is_due(held(totals[row, 0, column])):
        total = held(elements[0] if initial is None else initial)
        for index in range(1 if initial is None else 0, len(elements)):
            total = held(combine(total, held(elements[index])))
        totals[row, 0, column] = total


def _scan_in_order(
    column: Any, row: Any, combine: Any, blocks: Any, initial: Any, results: Any, is_due: Any
) -> None:
    elements, totals, held = blocks[row, :, column], results[row, :, column], results.dtype
    if is_due(held(totals[-1])):
        total = held(elements[0] if initial is None else initial)
        totals[0] = total
        for index in range(1, len(totals)):
            total = held(combine(total, held(elements[index if initial is None else index - 1])))
            totals[index] = total
