"""The wheel's `cudapy-dump` script."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "cudapy-dump")
    os.execv(program, ["cudapy-dump", *sys.argv[1:]])
