"""Numba's memory manager plug-ins, through which `device_array` and `to_device` share another library's pool."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, NamedTuple

from cudapy.cuda import contexts, memory

__all__ = [
    "BaseCUDAMemoryManager",
    "GetIpcHandleMixin",
    "HostOnlyCUDAMemoryManager",
    "IpcHandle",
    "MemoryInfo",
    "set_memory_manager",
]

_INTERFACE_VERSION = 1


class MemoryInfo(NamedTuple):
    free: int
    total: int


class IpcHandle:
    """Plug-ins import it."""

    def __init__(self, *_arguments: Any, **_options: Any) -> None:
        raise NotImplementedError(
            "cudapy has no IPC handles; share the memory with CuPy or PyTorch, whose arrays kernels take without a copy"
        )


class GetIpcHandleMixin:
    def get_ipc_handle(self, memory: Any) -> IpcHandle:
        return IpcHandle(memory)


class BaseCUDAMemoryManager:
    """Of a subclass, cudapy uses `interface_version`, `initialize` and `memalloc`."""

    def __init__(self, *_arguments: Any, context: Any, **_options: Any) -> None:
        self.context = context


class HostOnlyCUDAMemoryManager(BaseCUDAMemoryManager):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.allocations: dict[Any, Any] = {}

    @property
    def deallocations(self) -> Any:
        return self.context.deallocations

    def reset(self) -> None:
        """Live arrays stay valid."""

    def defer_cleanup(self) -> contextlib.AbstractContextManager[None]:
        return memory.defer_cleanup()


def set_memory_manager(mm_plugin: Any) -> None:
    """Each device gets one `mm_plugin(context=...)`, at its next allocation."""
    if (version := mm_plugin(context=None).interface_version) != _INTERFACE_VERSION:
        raise RuntimeError(
            f"the plug-in has version {version} of the interface, and cudapy needs {_INTERFACE_VERSION}"
        )

    @functools.cache
    def manager_of(context: contexts.Context) -> Any:
        manager = context.memory_manager = mm_plugin(context=context)
        manager.initialize()
        return manager

    memory.allocate_elsewhere = lambda size: manager_of(contexts.current_context()).memalloc(size)
