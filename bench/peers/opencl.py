"""Runs CUDA C on PoCL, ported to OpenCL by respelling it. A file `<workload>.cl` here replaces the port."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.harness import UnavailableError, require
from bench.workload import Case

INDICES = {
    "threadIdx": "get_local_id",
    "blockIdx": "get_group_id",
    "blockDim": "get_local_size",
    "gridDim": "get_num_groups",
}
SPELLINGS = {
    r'extern "C" __global__ void kernel': "__kernel void entry",
    r"((?:const )?(?:unsigned )?\w+)\* __restrict__": r"__global \1* restrict",
    r"__shared__": "__local",
    r"__syncthreads\(\)": "barrier(CLK_LOCAL_MEM_FENCE)",
    r"__int_as_float": "as_float",
    r"atomicAdd": "atomic_add",
    r"\b(exp|sqrt|fmax)f\b": r"\1",
    r"\bhalf\b": "half_",
} | {
    rf"{name}\.{axis}": f"(int){function}({number})"
    for name, function in INDICES.items()
    for number, axis in enumerate("xyz")
}


def _source(case: Case) -> str:
    port = Path(__file__).with_name(f"{case.name}.cl")
    if port.exists():
        return port.read_text(encoding="utf-8")
    source: str = case.module.CUDA_C
    for pattern, replacement in SPELLINGS.items():
        source = re.sub(pattern, replacement, source)
    return source


@functools.cache
def _queue() -> Any:
    cl = require("pyopencl")
    for platform in cl.get_platforms():
        if "Portable Computing Language" in platform.name:
            return cl.CommandQueue(cl.Context(platform.get_devices(cl.device_type.CPU)[:1]))
    raise UnavailableError("PoCL is not installed (Debian: pocl-opencl-icd)")


def launcher(case: Case, args: dict[str, Any]) -> Callable[[], object]:
    """A call that runs the case on the NumPy arrays `args`. PoCL's CPU device works in their own memory."""
    cl = require("pyopencl")
    queue = _queue()
    kernel = cl.Kernel(cl.Program(queue.context, _source(case)).build(), "entry")
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    values = [cl.Buffer(queue.context, flags, hostbuf=arg) if arg.ndim else arg for arg in args.values()]
    threads = tuple(blocks * width for blocks, width in zip(case.grid, case.block, strict=True))
    return lambda: kernel(queue, threads, case.block, *values, *case.c_args).wait()
