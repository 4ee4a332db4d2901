"""Kernels in a real IPython shell and a real Jupyter kernel."""

import re

import pytest
from support import run_python

pytestmark = pytest.mark.once

SET_UP = """
import asyncio, os, pickle, sys
import cudapy as cp

def show(kernel):
    for each in (kernel, pickle.loads(pickle.dumps(kernel))):
        out = [0]
        each(1)(out)
        print("result", out[0])

def save(value):
    with open("edited.py", "w") as file:
        file.write(f"import math\\ndef rounded():\\n    return math.floor({value})\\n")
    later = os.stat("edited.py").st_mtime + value
    os.utime("edited.py", (later, later))

sys.path.insert(0, "")
"""


def kernel_of(expression):
    return f"@cp.kernel\ndef k(out):\n    out[0] = {expression}\nshow(k)"


# Each cell, and the result that it shows.
CELLS = [
    (SET_UP, None),
    ("def value():\n    return 10", None),
    ("%time 1\n!ls\n" + kernel_of("value() + 1"), 11),
    ("%time 1\n!ls\n" + kernel_of("value() + 2"), 12),
    ("def value():\n    return 20", None),
    ("show(k)", 22),
    ("for idx in range(2): pass", None),
    ("# k : void (int* out)\n" + kernel_of("idx + 3"), 3),
    ("await asyncio.sleep(0)\n" + kernel_of(4), 4),
    ("%%time\n!ls\n" + kernel_of(5), 5),
    ("%%time\n!ls\n" + kernel_of(6), 6),
    ("%%capture\n%%time\nimport math\ndef value():\n    return math.floor(7.5)", None),
    ("%%sh\nif true; then\n    true\n  fi", None),
    (kernel_of("value()"), 7),
    ("%%timeit -n 1 -r1 first = 5\nsecond = 3\n" + kernel_of("first + second"), 8),
    ("%%prun -q\n" + kernel_of(9), 9),
    ("%timeit -n1 -r 1 show(cp.kernel(lambda out: out.fill(13)))", 13),
    (
        "import math\nlow, high = lambda: math.floor(13.5), lambda: math.ceil(13.5)\n" + kernel_of("high()"),
        14,
    ),
    ("%load_ext autoreload\n%autoreload 2\nsave(15.5)\nfrom edited import rounded", None),
    (kernel_of("rounded()"), 15),
    ("save(160.5)", None),
    ("show(k)", 160),
]

IPYTHON = """
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in CELLS:
    shell.run_cell(cell, store_history=True).raise_error()
"""

JUPYTER = """
from jupyter_client.manager import KernelManager

manager = KernelManager(transport="ipc")
manager.start_kernel()
try:
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(60)
    for cell in CELLS:
        assert client.execute_interactive(cell, timeout=60)["content"]["status"] == "ok"
finally:
    manager.shutdown_kernel(now=True)
"""


@pytest.mark.parametrize(
    ("package", "driver"), [("IPython", IPYTHON), ("ipykernel", JUPYTER)], ids=["ipython", "jupyter"]
)
def test_a_session(package, driver, tmp_path):
    pytest.importorskip(package)
    folders = dict.fromkeys(("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"), tmp_path)
    finished = run_python(f"CELLS = {[cell for cell, _ in CELLS]!r}\n{driver}", tmp_path, folders)
    expected = [result for _, result in CELLS if result is not None for _ in range(2)]
    shown = list(map(int, re.findall(r"result (\d+)", finished.stdout)))
    assert (finished.returncode, shown) == (0, expected), finished.stdout + finished.stderr
