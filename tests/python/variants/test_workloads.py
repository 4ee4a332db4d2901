"""The benchmark's programs give NumPy's results in every tuning."""

import pytest
from support import TUNINGS

from bench import workload


@pytest.mark.parametrize("name", workload.NAMES)
def test_workload(name):
    case = workload.prepare(name, "tiny")
    expected = case.reference()
    for tuning in TUNINGS:
        arguments = case.arguments()
        workload.cudapy_kernel(name, tuning=tuning)[case.grid, case.block](*arguments.values())
        case.check(arguments, expected)
