"""A matrix product, a softmax and attention on tiles, with sizes that are known only at run time."""

import math
import re
import subprocess

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support import line_of, ptxas
from support.tiles import blocks, check, small_integers

import cudapy as cp
from cudapy import Const, float32

tile = cp.block.tile


def gemm(a, b, c):
    i, j = cp.blockIdx.x * 128, cp.blockIdx.y * 256
    acc = 0.0
    for k in range(0, a.shape[1], 64):
        acc += tile(a[i:, k:], (128, 64)) @ tile(b[k:, j:], (64, 256))
    c[i : i + 128, j : j + 256] = acc


def softmax(x, y, N: Const[int]):
    v = tile(x[cp.blockIdx.x], N).astype(float32)
    p = np.exp(v - v.max())
    y[cp.blockIdx.x] = p * (1 / p.sum())


def attention(q, k, v, out, D: Const[int]):
    i, h, n = cp.blockIdx.x * 128, cp.blockIdx.y, q.shape[1]
    x, rows = tile(q[h, i:], (128, D)), tile(range(i, n), 128)[:, None]
    acc, total, peak = 0.0, 0.0, -np.inf
    for j in range(0, min(i + 128, n), 64):
        s = x @ tile(k[h, j:], (64, D)).T * (math.log2(math.e) / D**0.5)
        if j >= i:
            s = np.where(tile(range(j, n), 64) <= rows, s, -np.inf)
        new = np.maximum(peak, s.max(1, keepdims=True))
        p, shrink = np.exp2(s - new), np.exp2(peak - new)
        peak, total = new, total * shrink + p.sum(1, keepdims=True)
        acc = acc * shrink + p.astype(v.dtype) @ tile(v[h, j:], (64, D))
    out[h, i : i + 128] = acc / total


def test_gemm_at_every_edge():
    rng = np.random.default_rng(0)
    kernel = cp.kernel(gemm, tuning="never")
    for m, n, k in (129, 257, 65), (128, 256, 0), (1, 1, 1), (200, 100, 130):
        a, b = small_integers(rng, (m, k), bfloat16, 0), small_integers(rng, (k, n), bfloat16, 0)
        c = np.full((m, n), np.nan, np.float32)
        kernel[(blocks(m, 128), blocks(n, 256)), 256](a, b, c)
        np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize("options", [{"tuning": "gpu"}, {"tuning": "plain"}, {"sanitize": True}], ids=str)
def test_gemm(options):
    rng = np.random.default_rng(1)
    a, b = small_integers(rng, (130, 70), np.float16, 0), small_integers(rng, (70, 264), np.float16, 0)
    check(gemm, (2, 2), 256, a, b, np.zeros((130, 264), np.float16), **options)


@pytest.mark.parametrize("options", [{}, {"tuning": "gpu"}, {"sanitize": True}], ids=str)
@pytest.mark.parametrize("length", [1000, 777, 776])
def test_softmax(length, options):
    x = np.random.default_rng(2).normal(size=(3, length)).astype(np.float16)
    check(softmax, 3, 128, x, np.zeros(x.shape, np.float32), 1000, tolerance=1e-6, **options)


def test_attention():
    """The example's runs under the sanitizer."""
    q, k, v = np.random.default_rng(3).normal(size=(3, 2, 193, 24)).astype(np.float16)
    check(attention, (2, 2), 256, q, k, v, np.zeros(q.shape, np.float32), 24, tolerance=2e-3, tuning="gpu")


def _launches(dtype=bfloat16):
    square, heads = np.empty((4096, 4096), dtype), np.empty((16, 4096, 128), dtype)
    return {
        "gemm": (cp.kernel(gemm)[(32, 16), 256], square, square, np.empty_like(square)),
        "softmax": (cp.kernel(softmax)[4096, 128], square, np.empty_like(square), 4096),
        "attention": (cp.kernel(attention)[(32, 16), 256], heads, heads, heads, np.empty_like(heads), 128),
    }


@pytest.mark.once
@pytest.mark.skipif(ptxas.find() is None, reason="it needs ptxas")
@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90", "sm_120"])
@pytest.mark.parametrize("name", ["gemm", "softmax", "attention"])
def test_it_fits_the_registers_and_nothing_is_serialised(name, arch, tmp_path):
    launch, *args = _launches(np.float16 if arch == "sm_75" else bfloat16)[name]
    text = launch.ptx(*args, arch=arch)
    (tmp_path / "kernel.ptx").write_text(text)
    command = [ptxas.find(), "-v", f"-arch={ptxas.target_of(text)}", "kernel.ptx"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert int(re.search(r"(\d+) bytes spill stores", report)[1]) <= (128 if arch == "sm_75" else 16), report
    assert "C75" not in report


@pytest.mark.once
@pytest.mark.parametrize(
    ("arch", "target", "product", "stages"),
    [
        ("sm_80", "sm_80", "mma.sync", 3),
        ("sm_90", "sm_90a", "wgmma.mma_async", 4),
        ("sm_100", "sm_100", "mma.sync", 4),
        ("sm_120", "sm_120", "mma.sync", 2),
    ],
)
def test_a_product_has_as_many_stages_of_48_kib_as_fit(arch, target, product, stages):
    launch, *args = _launches()["gemm"]
    text = launch.ptx(*args, arch=arch)
    assert (ptxas.target_of(text), product in text, "fma" in text) == (target, True, False)
    assert f"in {stages} stages" in launch.explain(*args, arch=arch)


@pytest.mark.once
@pytest.mark.parametrize("name", ["gemm", "attention"])
def test_an_iteration_has_one_barrier_and_stores_nothing(name):
    launch, *args = _launches()[name]
    loops = re.findall(r"^  %[^\n]* = for .*?^  }", launch.ir(*args, arch="sm_90"), re.MULTILINE | re.DOTALL)
    (loop,) = (text for text in loops if "groupmultiply" in text)
    assert (len(re.findall(r"^ +barrier\b", loop, re.MULTILINE)), " store " in loop) == (1, False)


@pytest.mark.once
def test_edges_and_spare_blocks_keep_their_wide_accesses():
    a, b, c = (np.empty(shape, bfloat16) for shape in ((4000, 1000), (1000, 3000), (4000, 3000)))
    text = cp.kernel(gemm)[(40, 16), 256].ptx(a, b, c, arch="sm_90")
    assert ("st.global.v4" in text, bool(re.search(r"ld\.global\S*16", text))) == (True, False)
    assert "ld.global.nc.v4" in cp.kernel(softmax)[4000, 128].ptx(c, c.copy(), 4096, arch="sm_90")


@pytest.mark.once
def test_a_card_with_too_little_shared_memory_is_named():
    launch, square = cp.kernel(gemm)[(2, 1), 256], np.empty((256, 256), np.float32)
    assert "fma.rn.f32" in launch.ptx(square, square, square.copy(), arch="sm_120")
    with pytest.raises(cp.CompileError, match="100352 bytes .* limit of 65536 bytes a block on sm_75"):
        launch.ptx(square, square, square.copy(), arch="sm_75")


@pytest.mark.once
def test_explain_names_a_move_between_threads():
    @cp.kernel
    def symmetrise(x):
        doubled = tile(x, (32, 32)) * 2
        x[:] = doubled + doubled.T

    report = symmetrise[1, 128].explain(np.ones((32, 32)))
    assert f":{line_of(symmetrise.__wrapped__, '.T')}: a tile goes through shared memory" in report
