"""Stands in for `numba.cuda.testing`, which libraries' own tests import."""

from __future__ import annotations

import functools
import unittest
from collections.abc import Callable
from typing import Any

from cudapy.cuda import contexts

__all__ = [
    "CUDATestCase",
    "ContextResettingTestCase",
    "cc_X_or_above",
    "skip_on_cudasim",
    "skip_unless_cc_50",
    "skip_unless_cc_53",
    "skip_unless_cc_60",
    "skip_unless_cc_75",
    "skip_unless_cudasim",
    "unittest",
]

CUDATestCase = ContextResettingTestCase = unittest.TestCase

# The CPU device is no simulator: it compiles what a GPU does.
skip_on_cudasim = functools.partial(unittest.skipIf, False)
skip_unless_cudasim = unittest.skip


def cc_X_or_above(major: int, minor: int) -> bool:
    return contexts.get_current_device().compute_capability >= (major, minor)


def _never_skipped(test: Callable[..., Any]) -> Callable[..., Any]:
    """cudapy runs on nothing older."""
    return test


skip_unless_cc_50 = skip_unless_cc_53 = skip_unless_cc_60 = skip_unless_cc_75 = _never_skipped
