"""On a GPU, cudapy needs only the driver, and shares a process with other compilers that hold their own LLVM."""

import pytest
from support import run_python

pytestmark = pytest.mark.gpu

LAUNCH = """
    import math
    import numpy as np
    import cudapy as cp

    @cp.kernel
    def wave(x):
        x[cp.idx] = math.sin(x[cp.idx])

    ours = cp.arange(1000, dtype=np.float32)
    wave(1000)(ours)
    np.testing.assert_allclose(ours.numpy(), np.sin(np.arange(1000)), atol=1e-6)
"""

PEERS = """
    import numba, numpy as np, torch, triton, triton.language as tl

    @triton.jit
    def twice(pointer, N: tl.constexpr):
        at = pointer + tl.arange(0, N)
        tl.store(at, 2 * tl.load(at))

    theirs = torch.ones(64, device="cuda")
    twice[(1,)](theirs, 64)
    assert numba.njit(lambda x: x.sum())(theirs.cpu().numpy()) == 128
"""


def run(script, folder, device, **environment):
    finished = run_python(script, folder, {"CUDAPY_DEVICE": device, "CUDAPY_CACHE": 0, **environment}, 300)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_no_program_is_run_and_no_toolkit_library_is_loaded(tmp_path, device):
    script = LAUNCH + '    print(open("/proc/self/maps").read())\n'
    maps = run(script, tmp_path, device, PATH="", CUDA_HOME="", CUDA_PATH="")
    toolkit = ("libcudart", "libnvrtc", "libnvvm", "libnvJitLink", "libcublas", "libLLVM")
    assert "/libcuda.so" in maps
    assert [name for name in toolkit if f"/{name}" in maps] == []


@pytest.mark.parametrize("script", [LAUNCH + PEERS, PEERS + LAUNCH], ids=["first", "last"])
def test_beside_pytorch_triton_and_numba(tmp_path, device, script):
    for name in ("torch", "triton", "numba"):
        pytest.importorskip(name)
    together = """
    wave(64)(theirs)
    twice[(1,)](theirs, 64)
    assert abs(theirs.sum().item() - 128 * math.sin(2)) < 1e-3
    """
    run(script + together, tmp_path, device)
