"""The names of `numba.cuda` that cudapy does not offer, and what to use instead."""

from __future__ import annotations

from collections.abc import Iterable

_LINKING = (
    "write the function in Python, use cudapy.asm for inline PTX, or run CUDA C with cudapy.SourceModule"
)
_MEMORY = "allocate with that library and pass its arrays, which kernels take without a copy"
_DRIVER = "use cudapy.CudaArray, cudapy.Stream, cudapy.Event and cudapy.devices()"
_PROFILER = "run the program under nsys or ncu, with lineinfo=True on its kernels"

_ALTERNATIVES = {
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
    "fp16": "use the ordinary operators and the math module on float16 values",
    "intrinsic": _LINKING,
}


def explain_absence(name: str, offered: Iterable[str]) -> str:
    if name in _ALTERNATIVES:
        return f"cudapy.cuda does not offer Numba's '{name}'; {_ALTERNATIVES[name]}"
    message = f"module 'cudapy.cuda' has no attribute '{name}'"
    if name.startswith("__"):
        return message
    import difflib

    close = difflib.get_close_matches(name, offered, 1)
    return f"{message}; did you mean '{close[0]}'?" if close else f"{message}; dir(cuda) lists what it offers"
