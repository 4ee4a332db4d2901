"""The wheel's `cudapy-dump` script."""

import os
import sys

from cudapy import _native


def main() -> None:
    program = os.path.join(os.path.dirname(_native.__file__), "cudapy-dump")
    os.execv(program, ["cudapy-dump", *sys.argv[1:]])
