"""A short run of the differential fuzzer in tests/fuzz/, and the cases that longer runs have found."""

import subprocess
import sys

import pytest
from support import ROOT

FUZZER = ROOT / "tests" / "fuzz"


def fuzz(*arguments):
    command = [sys.executable, str(FUZZER), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_random_kernels_agree_with_cpython(device):
    summary = fuzz(
        "--count=100", "--size=90", "--launches=4", "--rotate", "--failures=1", "--devices", device
    )
    assert int(summary.split()[0]) > 90


def test_cases_that_once_failed(device):
    fuzz(*sorted((FUZZER / "found").glob("*.case")), "--devices", device)


@pytest.mark.once
def test_ptxas_assembles_random_kernels(request):
    if not request.config.getoption("--ptxas"):
        pytest.skip("needs --ptxas")
    fuzz("--count=20", "--size=120", "--launches=1", "--failures=1", "--devices=ptxas", "--tunings=always")
