"""Installs a wheel in a new environment outside the checkout, and checks that it is small, whole and works."""

import os
import re
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

from tools import ROOT

MAX_MEGABYTES = 30
SYSTEM_LIBRARY = re.compile(r"(libcudapy|lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)|ld-linux[\w-]*)\.so")
PROGRAM = """
import numpy as np
import cudapy as cp

@cp.kernel
def scale(a: float, x: cp.float64[:]):
    x[cp.idx] *= a

if __name__ == "__main__":
    x = np.arange(4.0)
    scale(len(x))(2.0, x)
    assert x.tolist() == [0, 2, 4, 6], x
"""


def output_of(*command: str | Path, folder: Path | None = None) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def check_contents(wheel: Path) -> None:
    if wheel.stat().st_size > MAX_MEGABYTES * 10**6:
        sys.exit(f"{wheel} is larger than {MAX_MEGABYTES} MB")
    with zipfile.ZipFile(wheel) as archive:
        names = {Path(name).name for name in archive.namelist()}
    wanted = {"py.typed", "_native.pyi", *(notice.name for notice in (ROOT / "licenses").iterdir())}
    if missing := wanted - names:
        sys.exit(f"{wheel} lacks {', '.join(sorted(missing))}")


def check_libraries(package: Path) -> None:
    for binary in (*package.glob("*.so"), package / "cudapy-dump"):
        for library in re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "--dynamic", binary)):
            if not SYSTEM_LIBRARY.match(library):
                print(f"warning: {binary.name} needs {library}, which not every machine has", file=sys.stderr)


def check_installed(wheel: Path, folder: Path) -> None:
    venv.create(folder / "env", symlinks=True)
    programs = folder / "env" / "bin"
    output_of(sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile", wheel)
    check_libraries(next(folder.glob("env/lib/*/site-packages/cudapy")))
    (folder / "scale.py").write_text(PROGRAM, encoding="utf-8")
    output_of(programs / "python", "scale.py", folder=folder)
    if ".entry" not in output_of(programs / "cudapy-dump", "scale.py", folder=folder):
        sys.exit("cudapy-dump printed no kernel")


def main() -> None:
    wheel = Path(sys.argv[1]).resolve()
    check_contents(wheel)
    with tempfile.TemporaryDirectory() as folder:
        check_installed(wheel, Path(folder))
    print(f"{sys.argv[1]}: {wheel.stat().st_size / 1e6:.1f} MB, and it runs a kernel in a new environment")


if __name__ == "__main__":
    main()
