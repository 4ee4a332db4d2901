"""Helpers that all the Python tests share."""

import importlib.util
import inspect
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
TUNINGS = ("plain", "never", "always", "gpu")


def assert_same_bits(actual, expected):
    """Equal dtypes, shapes and values. The sign of zero counts, and every NaN equals every other."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    if expected.dtype.kind in "fc":
        for part in (np.real, np.imag):
            known = ~np.isnan(part(expected))
            np.testing.assert_array_equal(
                np.signbit(part(actual))[known], np.signbit(part(expected))[known], "signs of zero differ"
            )


def run_python(source, folder, env=None, timeout=120, arguments=()):
    """Runs `source` as a script in `folder` in a new interpreter, and returns the finished process."""
    script = Path(folder) / "script.py"
    script.write_text(textwrap.dedent(source), encoding="utf-8")
    return subprocess.run(
        [sys.executable, str(script), *arguments],
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )


def import_file(path):
    """Imports a Python file as a module that `sys.modules` does not keep."""
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def line_of(function, text):
    """The number of the first line of `function` that contains `text`."""
    lines, first = inspect.getsourcelines(function)
    return first + next(offset for offset, line in enumerate(lines) if text in line)
