"""Launches a case on the devices, in each tuning, and compares the results with CPython's."""

import collections
import itertools
import re
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import gradients
import numpy as np
import reference
import with_numba
from cases import IMPORTS

import cudapy as cp
from cudapy import cuda

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from support import TUNINGS, ptxas

__all__ = ["TUNINGS", "Finding", "Setting", "check", "settings"]

_PLACE = re.compile(r"thread \(?([\d, ]+?)\)?, at <source>:(\d+)")
_ALIGNMENT = 256


class Setting(NamedTuple):
    device: str  # Or "ptxas": the launch's PTX is only assembled. Or "numba": `numba.njit` runs it.
    tuning: str


class Finding(NamedTuple):
    kind: str  # Shrinking keeps this.
    detail: str
    setting: Setting | None = None


def settings(devices, tunings):
    """On a GPU, "gpu" is "always" under another name."""
    pairs = itertools.product(devices, tunings)
    return sorted(
        {Setting(on, "always" if tuning == "gpu" and on != "cpu" else tuning) for on, tuning in pairs}
    )


class _Memory:
    """A launch's buffers. On a device they are one allocation, since each copy makes a GPU switch between workers."""

    def __init__(self, launch):
        self.buffers, self._whole = launch.buffers(), None
        if not launch.on_host and self.buffers:
            self._places, end = {}, 0
            for name, data in self.buffers.items():
                self._places[name] = slice(end, end + data.nbytes), data.dtype
                end += -(-data.nbytes // _ALIGNMENT) * _ALIGNMENT
            whole = np.zeros(end, np.uint8)
            for name, (place, _) in self._places.items():
                whole[place] = self.buffers[name].view(np.uint8)
            self._whole = cp.asarray(whole)
            self.buffers = self._parts(self._whole)

    def _parts(self, whole):
        return {name: whole[place].view(dtype) for name, (place, dtype) in self._places.items()}

    def on_host(self):
        return self.buffers if self._whole is None else self._parts(np.asarray(self._whole))


def _configured(kernel, launch):
    if not launch.extent:
        return kernel
    return kernel[tuple(launch.extent), tuple(launch.block)] if launch.block else kernel(*launch.extent)


def _first_difference(actual, expected, ignored, signed_zeros):
    if actual.dtype.names:
        fields = (
            _first_difference(actual[name], expected[name], ignored, signed_zeros)
            for name in actual.dtype.names
        )
        return next(filter(None, fields), None)
    same = (actual == expected) | ((actual != actual) & (expected != expected))
    if actual.dtype.kind == "f" and signed_zeros:
        same &= (np.signbit(actual) == np.signbit(expected)) | np.isnan(expected)
    wrong = np.flatnonzero(~(same | ignored))
    return (
        f"[{wrong[0]}] is {actual[wrong[0]]!r}, not {expected[wrong[0]]!r}; {len(wrong)} differ"
        if len(wrong)
        else None
    )


def _compare_failure(error, failures):
    if error is None:
        return Finding("missed error", f"{next(iter(failures.items()))}") if failures else None
    if not failures:
        return Finding("needless error", repr(error))
    position, line = _PLACE.search(str(error)).groups()
    expected = failures.get((*map(int, position.split(",")), 0, 0)[:3])
    if expected != (type(error).__name__, int(line) - IMPORTS.count("\n")):
        return Finding("wrong error", f"{error!r}; that thread should give {expected}")
    return None


def _compare_memory(buffers, outcome):
    for name, data in buffers.items():
        if data.tobytes() != outcome.memory[name].tobytes():
            unspecified = outcome.writable[name] if outcome.failures else False
            if difference := _first_difference(data, outcome.memory[name], unspecified, outcome.signed_zeros):
                return Finding("wrong value", f"buffer {name}{difference}")
    return None


def _run(kernel, launch, outcome):
    if outcome.tangents is not None:
        found = gradients.disagreement(_configured(kernel, launch), launch, outcome.memory, outcome.tangents)
        return found and Finding(*found)
    memory = _Memory(launch)
    error = result = None
    try:
        result = _configured(kernel, launch)(**launch.bound_to(memory.buffers))
        cp.synchronize()
    except reference.FAILURES as raised:
        if not _PLACE.search(str(raised)):
            raise
        error = raised
    if finding := _compare_failure(error, outcome.failures):
        return finding
    if outcome.result is not None and result != outcome.result:
        return Finding("wrong result", f"{result}, not {outcome.result}")
    return _compare_memory(memory.on_host(), outcome)


def _assemble(kernel, launch, _outcome):
    ptx = _configured(kernel, launch).ptx(**launch.bound_to(launch.buffers()), arch=ptxas.MAIN_ARCH)
    complaint = ptxas.complaint(ptx)
    return Finding("bad PTX", complaint) if complaint else None


def _compile(case, tuning):
    options = case.options | {"tuning": tuning}
    is_numbas = options.pop("rules", "python") == "numba"
    decorators = (cp.kernel, cuda.jit) if case.launches[0].extent else (cp.jit, cp.njit)
    return decorators[is_numbas](**options)(cp.compile_source(IMPORTS + case.source, "kernel").py_func)


def _check_on_device(case, outcomes, setting, tally):
    assembles, is_kernel = setting.device == "ptxas", bool(case.launches[0].extent)
    if assembles and not is_kernel:
        return None
    kernel = _compile(case, setting.tuning)
    with cp.on("cpu" if assembles else setting.device):
        for number, (launch, outcome) in enumerate(zip(case.launches, outcomes, strict=True)):
            if outcome is not None:
                if finding := (_assemble if assembles else _run)(kernel, launch, outcome):
                    return finding._replace(detail=f"launch {number}: {finding.detail}")
                tally.update({"launches": 1, "that must raise": bool(outcome.failures)})
            if assembles:
                break
    return None


def _check_with_numba(case, tally):
    for launch in case.launches:
        outcome = reference.run_if_defined(case.source, case.options | {"rules": "njit"}, launch)
        buffers = launch.buffers()
        if outcome and not outcome.failures and with_numba.run(case.source, launch.bound_to(buffers)):
            if finding := _compare_memory(buffers, outcome):
                return finding
            tally["launches"] += 1
    return None


def _check_setting(case, outcomes, setting, tally):
    try:
        if setting.device == "numba":
            return _check_with_numba(case, tally)
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            finding = _check_on_device(case, outcomes, setting, tally)
        if not case.launches[0].extent and any("prange" in str(one.message) for one in warned):
            tally["ran in order"] += 1
        return finding
    except Exception as error:
        first_line = str(error).partition("\n")[0]
        summary = re.sub(r"\d+|'.*?'", "_", first_line)[:70]
        return Finding(f"{type(error).__name__}: {summary}", str(error))


def check(case, chosen, outcomes=None, tallies=None):
    """The first disagreement under any of the settings, or None. Launches with no defined result are skipped.

    `tallies` gets the counts of what was done, by device.
    """
    outcomes = outcomes or [reference.run_if_defined(case.source, case.options, one) for one in case.launches]
    for setting in chosen if any(outcomes) else ():
        tally = ({} if tallies is None else tallies).setdefault(setting.device, collections.Counter())
        if finding := _check_setting(case, outcomes, setting, tally):
            return finding._replace(setting=setting)
    return None
