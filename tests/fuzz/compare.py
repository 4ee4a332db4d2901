"""Launches a case on the devices, in each tuning, and compares the results with CPython's."""

import itertools
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import reference
from cases import IMPORTS, View

import cudapy as cp

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from support import TUNINGS, ptxas

__all__ = ["TUNINGS", "Finding", "Setting", "check", "settings"]

_PLACE = re.compile(r"thread \(?([\d, ]+?)\)?, at <source>:(\d+)")


class Setting(NamedTuple):
    device: str  # Or "ptxas": the launch's PTX is only assembled.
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


def _prepare(kernel, launch, buffers):
    arguments = {
        name: value.of(buffers[value.buffer]) if isinstance(value, View) else value.argument()
        for name, value in launch.arguments.items()
    }
    configured = kernel[tuple(launch.extent), tuple(launch.block)] if launch.block else kernel(*launch.extent)
    return configured, arguments


def _first_difference(actual, expected, ignored):
    same = (actual == expected) | ((actual != actual) & (expected != expected))
    if actual.dtype.kind == "f":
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


def _run(kernel, launch, outcome):
    buffers = {name: data if launch.on_host else cp.asarray(data) for name, data in launch.buffers().items()}
    configured, arguments = _prepare(kernel, launch, buffers)
    error = None
    try:
        configured(**arguments)
        cp.synchronize()
    except reference.FAILURES as raised:
        if not _PLACE.search(str(raised)):
            raise
        error = raised
    if finding := _compare_failure(error, outcome.failures):
        return finding
    for name, data in buffers.items():
        unspecified = outcome.writable[name] & (error is not None)
        if difference := _first_difference(np.asarray(data), outcome.memory[name], unspecified):
            return Finding("wrong value", f"buffer {name}{difference}")
    return None


def _assemble(kernel, launch, _outcome):
    configured, arguments = _prepare(kernel, launch, launch.buffers())
    complaint = ptxas.complaint(configured.ptx(**arguments, arch=ptxas.MAIN_ARCH))
    return Finding("bad PTX", complaint) if complaint else None


def _check_setting(case, outcomes, setting):
    kernel = cp.compile_source(IMPORTS + case.source, "kernel", tuning=setting.tuning, **case.options)
    assembles = setting.device == "ptxas"
    with cp.on("cpu" if assembles else setting.device):
        for number, (launch, outcome) in enumerate(zip(case.launches, outcomes, strict=True)):
            if outcome is not None and (
                finding := (_assemble if assembles else _run)(kernel, launch, outcome)
            ):
                return finding._replace(detail=f"launch {number}: {finding.detail}")
            if assembles:
                break
    return None


def check(case, chosen, outcomes=None):
    """The first disagreement under any of the settings, or None. Launches with no defined result are skipped."""
    outcomes = outcomes or [reference.run_if_defined(case.source, case.options, one) for one in case.launches]
    for setting in chosen:
        try:
            finding = _check_setting(case, outcomes, setting)
        except Exception as error:
            summary = re.sub(r"\d+|'.*?'", "_", str(error).partition("\n")[0])[:70]
            finding = Finding(f"{type(error).__name__}: {summary}", str(error))
        if finding:
            return finding._replace(setting=setting)
    return None
