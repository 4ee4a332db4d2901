"""Runs the cudapy-dump that lies in the package."""

import subprocess
from pathlib import Path

import cudapy

PROGRAM = Path(cudapy.__file__).parent / "cudapy-dump"


def run_dump(*arguments, **options):
    """The finished process. It gets no environment, so it can find neither Python nor a toolkit."""
    command = [PROGRAM, *map(str, arguments)]
    options = {"encoding": "utf-8", "errors": "surrogatepass", "env": {}, **options}
    return subprocess.run(command, capture_output=True, timeout=120, check=False, **options)


def dump(*arguments):
    """What it prints, if it succeeds."""
    result = run_dump(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout
