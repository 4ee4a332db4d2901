"""The code that IPython's magics have run. `%%time` and its kin compile it themselves, and keep no text."""

from __future__ import annotations

import ast
import re
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator

_RUNNERS = ("run_cell_magic", "run_line_magic")


def texts_run() -> Iterator[str]:
    """The Python in each magic of this session, the newest first. There is none outside IPython."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None:
        for cell in reversed(shell.history_manager.input_hist_parsed):
            yield from _texts_in(cell, shell.input_transformer_manager.transform_cell)


def _texts_in(cell: str, to_python: Callable[[str], str]) -> Iterator[str]:
    for name, line, *body in _calls_in(cell):
        try:
            text = _without_options(line) + "".join(map(to_python, body))
        except SyntaxError:
            continue  # The body is in another language.
        # `timeit` runs it inside a function, so its names are closure variables.
        yield f"def timed():\n{textwrap.indent(text, ' ')}" if name == "timeit" else text
        yield from _texts_in(text, to_python)


def _calls_in(cell: str) -> Iterator[list[str]]:
    """The name, the line and any body of each magic, from the call that IPython has put in its place."""
    tree = _parse(cell) if any(runner in cell for runner in _RUNNERS) else None
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in _RUNNERS:
            arguments = [str(argument.value) for argument in node.args if isinstance(argument, ast.Constant)]
            if len(arguments) == len(node.args) >= 2:
                yield arguments


def _without_options(line: str) -> str:
    """The longest end of a magic's line that is Python and does not start with an option."""
    endings = (line[word.start() :] for word in re.finditer(r"(?<!\S)[^\s-]", line))
    return next((f"{ending}\n" for ending in endings if _parse(ending)), "")


def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None
