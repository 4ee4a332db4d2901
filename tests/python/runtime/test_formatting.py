"""The text that the host makes of the numbers that a kernel prints, against Python's `format`."""

import numpy as np
import pytest

import cudapy as cp

INTEGER_SPECS = [
    "",
    "5",
    "<5",
    "*^7",
    "+05",
    " d",
    ",",
    "012,",
    "#x",
    "#010_b",
    "o",
    "X",
    "=+6",
    ".2f",
    "e",
    ".0%",
]
FLOAT_SPECS = [
    "",
    "12",
    "é<12",
    "+.3f",
    "#.0f",
    "010,.2f",
    ".3",
    ".0",
    "g",
    "#g",
    ".10G",
    ".2e",
    "E",
    ".1%",
    "_",
]
FLOATS = [0.0, -0.0, 0.1, -2.5, 1e-5, 1e-4, 999.9996, 1234.5, 6e4, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize(
    ("values", "specs"),
    [
        (np.array([0, 7, -42, 1234567, -(2**63)]), INTEGER_SPECS),
        (np.array([2**64 - 1], np.uint64), INTEGER_SPECS),
        (np.array([*FLOATS, 1e15, 1e16, 1 / 3, 5e-324, 1.7e308]), FLOAT_SPECS),
        (np.array([*FLOATS, 1 / 3, 1e-45, 3e38], np.float32), FLOAT_SPECS),
        (np.array([0.0, 0.1, -2.5, 1e-5, 6e-8, np.inf], np.float16), FLOAT_SPECS),
        (np.array([0, 1j, 1.5 - 2j, complex(-0.0, np.nan)]), ["", "20", ".2f", "+.3g", "^24.1e"]),
        (np.array([True, False]), [""]),
    ],
    ids=["int64", "uint64", "float64", "float32", "float16", "complex", "bool"],
)
def test_numbers_print_as_in_python(values, specs, capsys):
    fields = "|".join(f"{{value:{spec}}}" for spec in specs)
    cp.compile_source(f"def show(x):\n    for value in x:\n        print(f'{fields}')\n", "show")(1)(values)
    expected = [[format(value.item(), spec) if spec else str(value) for spec in specs] for value in values]
    assert [line.split("|") for line in capsys.readouterr().out.splitlines()] == expected
