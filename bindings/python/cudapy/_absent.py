"""The names of Numba, CuPy and NumPy that cudapy does not offer, and what to use instead."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cudapy import _intrinsics

_LOW_LEVEL = "write it in Python, in PTX with cudapy.asm, or in CUDA C++ with cuda.declare_device or cudapy.SourceModule"
_MEMORY = "allocate with that library and pass its arrays, which kernels take without a copy"
_DRIVER = "use cudapy.CudaArray, cudapy.Stream, cudapy.Event and cudapy.devices()"

_NUMBA_CUDA = {
    **dict.fromkeys(("nvvm", "nvrtc", "intrinsic"), _LOW_LEVEL),
    **dict.fromkeys(("MappedMemory", "PinnedMemory"), _MEMORY),
    "fp8": "keep the bits in uint8 arrays, and compute in float16 or bfloat16",
    "open_ipc_array": "share the memory with CuPy or PyTorch, whose arrays kernels take without a copy",
    "simulator": "run on the CPU with CUDAPY_DEVICE=cpu, and look for races with cudapy.sanitize()",
    "kernels": "use cuda.reduce, and an array's transpose().copy()",
}

_IN_PACKAGE = {
    **dict.fromkeys(("RawKernel", "RawModule"), "write the kernel in Python, or use cudapy.SourceModule"),
    **dict.fromkeys(("ElementwiseKernel", "fuse"), "use cudapy.vectorize or cudapy.jit"),
    **dict.fromkeys(("to_device", "device_array"), "use cudapy.asarray and cudapy.empty, or cudapy.cuda"),
    "ReductionKernel": "use cudapy.reduce",
    "ndarray": "the class of arrays is cudapy.CudaArray",
    "get_array_module": "call NumPy's functions, which take a CudaArray too",
    "config": "Numba's settings are in cudapy.numba.config",
}

_PLAIN = "kernels and jit functions take plain classes, dataclasses, lists and dicts"
_NUMBA = {
    **dict.fromkeys(("experimental", "jitclass", "typed"), _PLAIN),
    "cfunc": "call a jit function from Python, or through the C++ API",
    "stencil": "write the stencil with slices in a jit function, or as a kernel",
    "objmode": "return to Python for that part, between two jit functions",
    "generated_jit": "use cudapy.numba.extending.overload, or test with isinstance() in the function",
    "set_num_threads": "cudapy uses every core that the process may run on; choose them with taskset",
    "get_thread_id": "loop with prange over the parts, and index each part's memory by the loop's variable",
}
_EXTENDING = (
    "write a plain function, class or dataclass, use overload to choose by type, or cudapy.asm for inline PTX"
)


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


def in_numba(name: str, offered: Iterable[str]) -> AttributeError:
    return _missing("cudapy.numba", name, offered, _NUMBA.get(name))


def in_extending(name: str) -> AttributeError:
    return _missing("cudapy.numba.extending", name, (), _EXTENDING)


def in_driver(module: str, name: str) -> AttributeError:
    return _missing(module, name, (), _NUMBA_CUDA.get(name, _DRIVER))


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
