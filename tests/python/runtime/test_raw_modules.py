"""Hand-written kernels."""

import subprocess

import numpy as np
import pytest
from support import ptxas

import cudapy as cp

SOURCE = """
#include <stdint.h>
template <typename T> __device__ T times(T a, T b) { return a * b; }

__global__ void axpy(float a, const float* x, float* y, int32_t n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += times(a, x[i]);
}

extern "C" __global__ void reverse(const double* x, double* y) {
    extern __shared__ double tile[];
    tile[8000 + threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = tile[8000 + blockDim.x - 1 - threadIdx.x];
}
"""


def compile_cuda(source, **options):
    try:
        return cp.SourceModule(source, **options)
    except cp.DeviceError as error:
        if "NVRTC" not in str(error):
            raise
        pytest.skip("NVRTC is not installed")


@pytest.mark.once
def test_nvrtcs_errors_are_compile_errors():
    with pytest.raises(cp.CompileError, match="nope") as caught:
        compile_cuda("#include <stdio.h>\n__global__ void k(int* x) {\n  *x = nope;\n}")
    assert caught.value.lineno == 3
    with pytest.raises(cp.CompileError, match="bogus"):
        compile_cuda(SOURCE, options=["--bogus"])


@pytest.mark.once
@pytest.mark.parametrize(
    "image", [b"\x7fELF\x02", b"\x7fELF" + b"\xff" * 60, b"\x50\xed\x55\xba" + b"\xff" * 12]
)
def test_a_truncated_binary_never_reaches_the_driver(image):
    with pytest.raises(cp.CompileError, match="cut short"):
        cp.load_module(image)


@pytest.mark.cpu_only
def test_the_cpu_cannot_run_them():
    with pytest.raises(cp.DeviceError, match="only on a GPU"):
        compile_cuda(SOURCE).get_function("axpy")[1, 1](1.0, cp.zeros(1), cp.zeros(1), 1)


@pytest.mark.gpu
@pytest.mark.parametrize("form", ["source", "ptx", "cubin"])
def test_each_form_of_module(form, tmp_path):
    module = compile_cuda(SOURCE.replace("__global__ void axpy", 'extern "C" __global__ void axpy'))
    if form == "ptx":
        module = cp.load_module(module.ptx)
    if form == "cubin":
        assembler = ptxas.find() or pytest.skip("ptxas is not installed")
        (tmp_path / "k.ptx").write_text(module.ptx)
        arch = "-arch=sm_{}{}".format(*cp.current_device().properties.compute_capability)
        subprocess.run([assembler, arch, "k.ptx", "-o", "k.cubin"], cwd=tmp_path, check=True)
        module = cp.load_module(tmp_path / "k.cubin")
    y = cp.ones(100, np.float32)
    module.get_function("axpy")[4, 32, cp.Stream()](2.0, cp.arange(100, dtype=np.float32), y, 100)
    assert y.tolist() == list(range(1, 200, 2))
    with pytest.raises(ValueError, match="no kernel 'other'"):
        module.get_function("other")


@pytest.mark.gpu
def test_pycudas_form():
    module = compile_cuda(SOURCE)
    x, y = np.arange(4, dtype=np.float32), np.ones(4, np.float32)
    module.get_function("axpy")(
        np.float32(2), cp.In(x), cp.InOut(y), np.int32(4), block=(4, 1, 1), grid=(1, 1)
    )
    assert y.tolist() == [1, 3, 5, 7]
    out = np.empty(4)
    module.get_function("reverse")(cp.In(np.arange(4.0)), cp.Out(out), block=(4, 1, 1), shared=65536)
    assert out.tolist() == [3, 2, 1, 0]


@pytest.mark.gpu
def test_a_graph_holds_them():
    x = cp.ones(1, np.float32)
    with cp.capture() as graph:
        compile_cuda(SOURCE).get_function("axpy")[1, 1](1, x, x, 1)
    cp.synchronize()
    graph.launch()
    graph.launch()
    assert x.tolist() == [4]


@pytest.mark.gpu
def test_bad_ptx_is_a_compile_error():
    with pytest.raises(cp.CompileError, match="line 4"):
        cp.load_module(".version 7.0\n.target sm_75\n.address_size 64\n.entry k() { nope; }")
