"""Kernels that do little but touch memory or synchronise. Given ones in `x`, each fills `out` with `WARP`."""

from typing import Any

import numpy as np

import cudapy as cp
from cudapy import cuda

THREADS = 1 << 20
BLOCK = 256
WARP = 32


def copy_in_cache(x: Any, out: Any, _tickets: Any) -> None:
    out[cp.idx] = WARP * x[cp.idx]


def fence_in_each_block(x: Any, out: Any, tickets: Any) -> None:
    out[cp.idx] = cp.block.sum(x[cp.idx]) * WARP / BLOCK
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        cuda.threadfence()
        if cuda.atomic.inc(tickets, 0, cuda.gridDim.x - 1) == cuda.gridDim.x - 1:
            out[0] = out[1]


def fence_in_each_thread(x: Any, out: Any, tickets: Any) -> None:
    out[cp.idx] = WARP * x[cp.idx]
    cuda.threadfence()
    cuda.syncthreads()
    if cuda.threadIdx.x == 0 and cuda.atomic.inc(tickets, 0, cuda.gridDim.x - 1) == cuda.gridDim.x - 1:
        out[0] = out[1]


def tree_with_syncwarp(x: Any, out: Any, _tickets: Any) -> None:
    tile = cuda.shared.array(BLOCK, np.float32)
    t = cuda.threadIdx.x
    tile[t] = x[cp.idx]
    cuda.syncwarp()
    for step in (16, 8, 4, 2, 1):
        if t % WARP < step:
            tile[t] += tile[t + step]
        cuda.syncwarp()
    out[cp.idx] = tile[t - t % WARP]


def broadcasts_with_syncwarp(x: Any, out: Any, _tickets: Any) -> None:
    tile = cuda.shared.array(BLOCK, np.float32)
    t = cuda.threadIdx.x
    tile[t] = x[cp.idx]
    cuda.syncwarp()
    total = 0.0
    for lane in range(WARP):
        total += tile[t - t % WARP + lane]
    out[cp.idx] = total


KERNELS = {
    function.__name__: function
    for function in (
        copy_in_cache,
        fence_in_each_block,
        fence_in_each_thread,
        tree_with_syncwarp,
        broadcasts_with_syncwarp,
    )
}
