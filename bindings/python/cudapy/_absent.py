"""The names of Numba, CuPy and NumPy that cudapy does not offer, and what to use instead."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cudapy import _intrinsics

_LINKING = (
    "write the function in Python, use cudapy.asm for inline PTX, or run CUDA C with cudapy.SourceModule"
)
_MEMORY = "allocate with that library and pass its arrays, which kernels take without a copy"
_DRIVER = "use cudapy.CudaArray, cudapy.Stream, cudapy.Event and cudapy.devices()"
_PROFILER = "run the program under nsys or ncu, with lineinfo=True on its kernels"

_NUMBA_CUDA = {
    **dict.fromkeys(
        ("declare_device", "CUSource", "PTXSource", "Cubin", "Fatbin", "Object", "LTOIR"), _LINKING
    ),
    **dict.fromkeys(("set_memory_manager", "BaseCUDAMemoryManager", "HostOnlyCUDAMemoryManager"), _MEMORY),
    **dict.fromkeys(("cudadrv", "driver", "runtime", "nvvm", "devicearray", "devices"), _DRIVER),
    **dict.fromkeys(("profiling", "profile_start", "profile_stop"), _PROFILER),
    "open_ipc_array": "share the memory with CuPy or PyTorch, whose arrays kernels take without a copy",
    "per_thread_default_stream": "give each thread its own cuda.stream()",
    "compile": "use cuda.compile_ptx",
    "compile_for_current_device": "use cuda.compile_ptx_for_current_device",
    "simulator": "run on the CPU with CUDAPY_DEVICE=cpu, and look for races with cudapy.sanitize()",
    "intrinsic": _LINKING,
}

_IN_PACKAGE = {
    **dict.fromkeys(("RawKernel", "RawModule"), "write the kernel in Python, or use cudapy.SourceModule"),
    **dict.fromkeys(("ElementwiseKernel", "fuse"), "use cudapy.vectorize or cudapy.jit"),
    **dict.fromkeys(("to_device", "device_array"), "use cudapy.asarray and cudapy.empty, or cudapy.cuda"),
    "ReductionKernel": "use cudapy.reduce",
    "ndarray": "the class of arrays is cudapy.CudaArray",
    "get_array_module": "call NumPy's functions, which take a CudaArray too",
    "config": "leave out Numba's settings, which do not apply",
}


def in_package(name: str, offered: Iterable[str]) -> AttributeError:
    advice = _IN_PACKAGE.get(name)
    if advice is None and name in _intrinsics.members("cudapy.cuda"):
        advice = f"write cuda.{name}, after `from cudapy import cuda`"
    elif advice is None and name in np.__all__:
        advice = f"try numpy.{name}: most of NumPy's arithmetic takes a CudaArray"
    return _missing("cudapy", name, offered, advice)


def in_cuda(name: str, offered: Iterable[str]) -> AttributeError:
    if name in _NUMBA_CUDA:
        return AttributeError(f"cudapy.cuda does not offer Numba's '{name}'; {_NUMBA_CUDA[name]}")
    advice = f"use cudapy.{name}" if name in ("Device", "Event", "Stream") else None
    return _missing("cudapy.cuda", name, offered, advice)


def in_random(name: str) -> AttributeError:
    advice = "draw from a generator, as in cudapy.random.default_rng(seed).random(size)"
    return _missing("cudapy.random", name, (), advice)


def _missing(module: str, name: str, offered: Iterable[str], advice: str | None) -> AttributeError:
    message = f"module '{module}' has no attribute '{name}'"
    if name.startswith("_"):
        return AttributeError(message)
    if advice is None:
        import difflib

        close = difflib.get_close_matches(name, offered, 1)
        advice = f"did you mean '{close[0]}'?" if close else f"dir({module}) lists what it offers"
    # With a name, Python adds no guess of its own.
    return AttributeError(f"{message}; {advice}", name=name)
