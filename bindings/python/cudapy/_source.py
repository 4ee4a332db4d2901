"""Finds the text that a live function was compiled from.

The compiler parses the whole file or cell and finds the function by its position. A file may have been edited
since it was imported, so one that is newer than this module counts only if it still compiles to the
function's code.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import importlib.util
import itertools
import linecache
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from cudapy import _magics
from cudapy.errors import CompileError

# The global that holds the text of functions which come from a string or a pickle.
OWN_TEXT = "__cudapy_source__"

# File times come from a clock that lags by a few milliseconds.
_IMPORT_TIME_NS = time.time_ns() - 20_000_000
_MAX_VERSIONS = 8

# The texts that each file has been seen to have, the newest first.
_versions: dict[str, list[str]] = {}
_compiling = threading.Lock()


class Location(NamedTuple):
    filename: str
    text: str
    name: str
    line: int
    body_position: tuple[int, int] | None
    parameters: tuple[str, ...]


def locate(function: FunctionType) -> Location:
    text, code = find_text(function)
    parameters = code.co_varnames[: code.co_argcount]
    return Location(
        code.co_filename, text, code.co_name, code.co_firstlineno, _body_position(text, code), parameters
    )


def find_text(function: FunctionType) -> tuple[str, CodeType]:
    """The text that holds `function`, and its code with the positions that it has in that text."""
    code = function.__code__
    filename = code.co_filename
    if OWN_TEXT in function.__globals__:
        return function.__globals__[OWN_TEXT], code
    if (text := _read_file(filename)) is not None:
        if not _is_recent(filename) or _is_rewritten(code):
            return text, code
    elif filename not in _versions and filename != "<string>" and (text := _cached_text(function)):
        return text, code

    candidates = [*_versions.get(filename, ()), _cached_text(function), _command_line_text(filename)]
    for text in itertools.chain(filter(None, candidates), _magics.texts_run()):
        if (found := _find_code(text, code)) is not None:
            return text, found
    raise _not_found(code)


def _not_found(code: CodeType) -> CompileError:
    if code.co_filename in _versions:
        problem = (
            f"the file has changed since {code.co_name}() was imported; reload its module, or start again"
        )
    else:
        problem = (
            f"cannot find the source of {code.co_name}(); define it in a file or a notebook cell, or "
            "pass its text to cp.compile_source(text, name)"
        )
    return CompileError(
        f"{code.co_filename}:{code.co_firstlineno}: error: {problem}", code.co_filename, code.co_firstlineno
    )


def _read_file(filename: str) -> str | None:
    # IPython's cells have no modification time, and may have the names of files.
    entry = linecache.cache.get(filename, ())
    if len(entry) == 4 and entry[1] is None:
        return None
    try:
        with open(filename, "rb") as file:
            text = importlib.util.decode_source(file.read())
    except (OSError, SyntaxError, ValueError):
        return None
    older = [known for known in _versions.get(filename, ()) if known != text]
    _versions[filename] = [text, *older][:_MAX_VERSIONS]
    return text


def _is_recent(filename: str) -> bool:
    return os.stat(filename).st_ctime_ns > _IMPORT_TIME_NS


def _is_rewritten(code: CodeType) -> bool:
    """Whether pytest has rewritten its assertions, so that no text compiles to it."""
    return any("@pytest_ar" in inner.co_names for inner in nested_codes(code))


def _cached_text(function: FunctionType) -> str:
    lines = linecache.getlines(function.__code__.co_filename, function.__globals__)
    if not lines and hasattr(linecache, "_getlines_from_code"):
        # Python 3.13 keeps its interactive input apart.
        lines = linecache._getlines_from_code(function.__code__)
    return "".join(line if line.endswith(("\n", "\r")) else line + "\n" for line in lines)


def _command_line_text(filename: str) -> str:
    """The program of `python -c`."""
    is_command = filename == "<string>" and sys.argv[:1] == ["-c"] and len(sys.orig_argv) > len(sys.argv)
    return sys.orig_argv[-len(sys.argv)] if is_command else ""


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of every function inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def names_used(code: CodeType) -> set[str]:
    """Every free name and attribute that a function mentions."""
    return {name for inner in nested_codes(code) for name in inner.co_names}.union(code.co_freevars)


def free_names(code: CodeType) -> set[str]:
    """The globals and closure variables that a function reads."""
    instructions = (
        instruction for inner in nested_codes(code) for instruction in dis.get_instructions(inner)
    )
    names = {found.argval for found in instructions if found.opname == "LOAD_GLOBAL"}
    # Tools that rewrite code add names of their own, which no text can spell.
    return set(filter(str.isidentifier, names)).union(code.co_freevars)


@functools.lru_cache(maxsize=16)
def _codes_in(text: str, filename: str, *, apart: bool) -> dict[str, list[CodeType]]:
    """The code of every function in `text`, by name. Nothing is run.

    IPython and its reloader compile statements `apart`. That gives other bytecode for a call such as
    `math.sin(x)`, as Python then does not see the import.
    """
    codes: dict[str, list[CodeType]] = {}
    with _quietly():
        parts: Any = [ast.Module([statement], []) for statement in ast.parse(text).body] if apart else [text]
        for part in parts:
            module = compile(part, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            for code in nested_codes(module):
                codes.setdefault(code.co_name, []).append(code)
    return codes


def codes_on_line(text: str, filename: str, name: str, line: int) -> list[CodeType]:
    """The functions of this name that start on a line. Only lambdas can be several."""
    return [
        code for code in _codes_in(text, filename, apart=False).get(name, ()) if code.co_firstlineno == line
    ]


def position_on_line(text: str, code: CodeType) -> int:
    """Which of `codes_on_line` a result of `find_text` is. Equality cannot tell, as flags and bytecode vary."""
    namesakes = codes_on_line(text, code.co_filename, code.co_name, code.co_firstlineno)
    if len(namesakes) < 2:
        return 0
    if code in namesakes:
        return namesakes.index(code)
    wanted = _body_position(text, code)
    for position, other in enumerate(namesakes):
        if wanted is not None and _body_position(text, other) == wanted:
            return position
    raise _not_found(code)


def _find_code(text: str, wanted: CodeType) -> CodeType | None:
    meaning = _meaning(wanted)
    for codes in (_codes_in(text, wanted.co_filename, apart=apart) for apart in (False, True)):
        if alike := [code for code in codes.get(wanted.co_name, ()) if _meaning(code) == meaning]:
            return min(alike, key=lambda code: abs(code.co_firstlineno - wanted.co_firstlineno))
    return None


def _meaning(code: CodeType) -> tuple[object, ...]:
    """All of a code object but its place."""
    constants = [
        _meaning(item) if isinstance(item, CodeType) else (type(item), item) for item in code.co_consts
    ]
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, constants


def _body_position(text: str, code: CodeType) -> tuple[int, int] | None:
    """A line and an offset inside a lambda's body, which tell it from others on its line."""
    if code.co_name != "<lambda>":
        return None
    starts = [
        (line, offset)
        for line, end_line, offset, end_offset in getattr(code, "co_positions", tuple)()
        if line is not None and offset is not None and (line, offset) != (end_line, end_offset)
    ]
    if starts:
        return max(starts)
    # Python 3.10 keeps no offsets, and 3.12 none for a constant.
    for node in _lambdas_in(text):
        if node.lineno == code.co_firstlineno and _meaning(
            _compile_lambda(node, code.co_freevars)
        ) == _meaning(code):
            return node.body.lineno, node.body.col_offset
    return None


@functools.lru_cache(maxsize=16)
def _lambdas_in(text: str) -> list[ast.Lambda]:
    with _quietly():
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Lambda)]
    return []


def _compile_lambda(node: ast.Lambda, closure: tuple[str, ...]) -> CodeType:
    """The code that `node` has inside a function whose variables are `closure`."""
    variables = ast.arguments([], [ast.arg(name) for name in closure], None, [], [], None, [])
    expression = ast.fix_missing_locations(ast.Expression(ast.Lambda(variables, node)))
    code: CodeType = compile(expression, "", "eval", dont_inherit=True)
    for _ in range(2):
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
    return code


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """For compiling a text once more: its warnings have been given, and if it is broken it holds nothing."""
    with _compiling, warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError):
        warnings.simplefilter("ignore")
        yield
