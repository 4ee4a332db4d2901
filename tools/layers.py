"""Checks that each folder includes only the layers below it, and only the libraries that it owns."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tools import ROOT

# From the bottom. Each may include itself and those before it.
LAYERS = ("ir/", "frontend/", "codegen/", "runtime/", "bindings/cpp/")
# Exceptions to that: the two halves of the compiler meet only in the IR.
UNRELATED = {("codegen/", "frontend/")}
# These use the library as its users do, through the public headers.
CLIENTS = ("bindings/python/", "bindings/dump/", "examples/")
LIBRARY_OWNERS: dict[str, str | tuple[str, ...]] = {
    r"llvm(-c)?/": "codegen/",
    r"cuda\.h$": "runtime/cuda/",
    r"(pybind11/|Python\.h$)": "bindings/python/",
    r"fmt/": LAYERS,
}

_INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)')


def _layer(path: str) -> str | None:
    return next((layer for layer in LAYERS + CLIENTS if path.startswith(layer)), None)


def _is_public(path: str) -> bool:
    return "/include/cudapy/" in path


def _resolve(path: str, included: str) -> str | None:
    """The project's file that an include names, if any."""
    folders = [(ROOT / path).parent, ROOT, *(ROOT / layer / "include" for layer in LAYERS)]
    found = next((folder / included for folder in folders if (folder / included).is_file()), None)
    return None if found is None else str(found.resolve().relative_to(ROOT))


def objection(path: str, included: str) -> str | None:
    """Why the file at `path` may not include `included`; None if it may."""
    layer, target = _layer(path), _resolve(path, included)
    if layer is None:
        return None
    if target is None:
        for pattern, owners in LIBRARY_OWNERS.items():
            if re.match(pattern, included) and (_is_public(path) or not path.startswith(owners)):
                return "that library belongs to another folder"
        return None
    other = _layer(target)
    if _is_public(path) and not _is_public(target):
        return "a public header includes only public headers"
    if other == layer:
        return None
    if layer in CLIENTS:
        return None if _is_public(target) else f"{layer} uses only the public headers"
    if other not in LAYERS[: LAYERS.index(layer)] or (layer, other) in UNRELATED:
        return f"{layer} does not depend on {other}"
    return None


def violations(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        for number, line in enumerate((ROOT / path).read_text(encoding="utf-8").splitlines(), 1):
            if (match := _INCLUDE.match(line)) and (reason := objection(str(path), match[1])):
                yield f"{path}:{number}: error: cannot include {match[1]}: {reason}"
