"""Runs clang-tidy over batches of files.

Most of its time goes into the headers, so files with the same flags are read as one. Files whose private names
would collide are kept apart, and a batch that still does not compile is split, so authors need not care.
"""

import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tools import ROOT

BATCH_FILES = 20

_OUTPUT_AND_PRECOMPILED = re.compile(r" -[oc] \S+| -Winvalid-pch| -Xclang \S+")
# clang-format starts each declaration of a namespace in the first column.
_DECLARED = re.compile(
    r"^(?!namespace|using namespace|template)[\w\[][^(={;\n]*? (\w+)(?: final)?(?:[(\[;]| [={:])", re.M
)
_FINDING = re.compile(r"^(?=\S+:\d+:\d+: (?:error|warning):|error:)", re.M)


@dataclass
class Batch:
    flags: list[str]
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def read_flags(build: Path) -> dict[Path, list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    return {
        Path(entry["file"]).resolve(): shlex.split(_OUTPUT_AND_PRECOMPILED.sub("", entry["command"]))[1:]
        for entry in entries
    }


def make_batches(files: Iterable[Path], flags: dict[Path, list[str]]) -> list[Batch]:
    batches: list[Batch] = []
    for file in files:
        names = set(_DECLARED.findall(file.read_text(encoding="utf-8")))
        for batch in batches:
            if batch.flags == flags[file] and len(batch.files) < BATCH_FILES and not batch.names & names:
                break
        else:
            batch = Batch(flags[file])
            batches.append(batch)
        batch.files.append(file)
        batch.names |= names
    return batches


def check(program: Path, files: list[Path], flags: list[str]) -> list[str]:
    """The findings in these files and their headers."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", encoding="utf-8") as batch:
        batch.write("".join(f'#include "{file}"\n' for file in files))
        batch.flush()
        command = [str(program), "--quiet", f"--config-file={ROOT / '.clang-tidy'}", batch.name, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return []
    if "[clang-diagnostic-error]" in result.stdout and len(files) > 1:
        half = len(files) // 2
        return check(program, files[:half], flags) + check(program, files[half:], flags)
    return [finding.rstrip() for finding in _FINDING.split(result.stdout) if finding] or [result.stderr]


def findings(program: Path, sources: Iterable[Path], build: Path, jobs: int) -> list[str]:
    flags = read_flags(build)
    files = [ROOT / source for source in sources]
    # One file is compiled only against fmt 9.
    strays = [file for file in files if file not in flags and file.parent.name != "cmake"]
    batches = make_batches((file for file in files if file in flags), flags)
    batches.sort(key=lambda batch: -len(batch.files))
    with ThreadPoolExecutor(jobs) as pool:
        results = pool.map(lambda batch: check(program, batch.files, batch.flags), batches)
        found = {finding for result in results for finding in result}
    return sorted(found) + [f"{file}: error: no CMake target compiles this file" for file in strays]
