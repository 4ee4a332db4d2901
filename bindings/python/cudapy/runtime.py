"""Devices, streams, events, graphs and the disk cache."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple, NoReturn

from cudapy import _native, _observed
from cudapy._native import Device, Event, Stream

__all__ = [
    "Device",
    "Event",
    "Graph",
    "Stream",
    "cache_info",
    "capture",
    "clear_cache",
    "current_device",
    "current_stream",
    "default_stream",
    "devices",
    "memory_info",
    "on",
    "synchronize",
]

DeviceLike = Device | str | None


class DeviceProperties(NamedTuple):
    model: str
    compute_capability: tuple[int, int]
    processors: int
    threads_per_processor: int
    warp_size: int
    total_bytes: int
    max_block_threads: int
    max_block: tuple[int, int, int]
    max_grid: tuple[int, int, int]
    max_static_shared_bytes: int
    max_shared_bytes: int


class _FreeAndTotal(NamedTuple):
    free: int
    total: int


class MemoryInfo(_FreeAndTotal):
    """Bytes. It unpacks as `free, total`, as in Numba and CuPy. `used` counts cudapy's live arrays."""

    used: int

    def __repr__(self) -> str:
        return f"MemoryInfo(free={self.free}, total={self.total}, used={self.used})"


class CacheInfo(NamedTuple):
    """`hits` and `misses` count this process's look-ups. `problem` says why the cache is unused, if it is."""

    hits: int
    misses: int
    directory: str
    problem: str
    entries: int
    bytes: int


def devices() -> list[Device]:
    """The usable GPUs, then the CPU."""
    return _native.devices()


def current_device() -> Device:
    """Where this thread makes arrays, and runs launches that have no device arrays."""
    return _native.current_device()


@contextlib.contextmanager
def on(device: DeviceLike) -> Iterator[Device]:
    """Makes a device, or its name such as "cpu" or "cuda:1", current in this thread."""
    chosen = Device(device)
    previous = _native.select_device(chosen)
    try:
        yield chosen
    finally:
        _native.select_device(previous)


def synchronize() -> None:
    """Waits for every device in use, prints what kernels printed, and raises this thread's first failure."""
    _native.synchronize()


def watch_worker_exit() -> None:
    """A worker of `multiprocessing` ends in `os._exit`, with a status that no exit handler can change."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return
    leave = os._exit

    def leave_after_kernels(status: int) -> NoReturn:
        is_clean = False
        try:
            is_clean = status == 0 and _native.prepare_for_exit()
            sys.stdout.flush()
        finally:
            leave(status or int(not is_clean))

    os._exit = leave_after_kernels
    _end_tasks_with_a_wait()


def _end_tasks_with_a_wait() -> None:
    """A pool ignores its workers' statuses, so a failure must go back as the result of its task.

    Neither kind of pool has a hook for that, but both pickle each result with `ForkingPickler.dumps`.
    """
    from multiprocessing.reduction import ForkingPickler

    plain_dumps = ForkingPickler.dumps

    def dumps(message: Any, protocol: int | None = None) -> Any:
        sender = getattr(sys._getframe(1).f_back, "f_globals", {}).get("__name__")
        if sender == "concurrent.futures.process":
            synchronize()  # It sends an error from here in the place of the result.
        elif sender == "multiprocessing.pool":
            try:
                synchronize()
            except Exception as error:
                message = (*message[:2], (False, error))
        return plain_dumps(message, protocol)

    ForkingPickler.dumps = staticmethod(dumps)  # type: ignore[assignment]


def memory_info(device: DeviceLike = None) -> MemoryInfo:
    free, total, used = _native.memory_info(Device(device))
    info = MemoryInfo(free, total)
    info.used = used
    return info


def default_stream(device: DeviceLike = None) -> Stream:
    return _native.default_stream(Device(device))


def current_stream(device: DeviceLike = None) -> Stream:
    """The stream of the innermost `with stream:` on the device, else its default one."""
    return _native.current_stream(Device(device))


@contextlib.contextmanager
def auto_synchronize(stream: Stream) -> Iterator[Stream]:
    yield stream
    stream.synchronize()


def add_callback(stream: Stream, callback: Callable[[Stream, int, Any], object], arg: object) -> None:
    """On this thread: on the driver's, it would wait for Python's lock while a launch that holds it waits too."""
    if not callable(callback):
        raise TypeError(f"a callback is a function of (stream, status, arg), not {callback!r}")
    stream.synchronize()
    callback(stream, 0, arg)


def async_done(stream: Stream) -> Awaitable[Stream]:
    import asyncio

    loop, reached = asyncio.get_running_loop(), Event(False, stream.device)
    reached.record(stream)

    async def wait() -> Stream:
        await loop.run_in_executor(None, reached.synchronize)
        # A kernel's failure is raised on the thread that launched it.
        reached.synchronize()
        return stream

    return loop.create_task(wait())


class Graph:
    """Launches that `capture` recorded, with the arguments and the globals that they had then."""

    def __init__(self) -> None:
        self._recorded: _native.Graph | None = None

    def launch(self, stream: object = None) -> None:
        """Replays them in `stream`, or in the current stream of their device."""
        if self._recorded is None:
            raise ValueError(
                "a graph can be launched only after its `with capture()` block has ended without error"
            )
        _observed.refuse("launch a graph; launch its kernels")
        self._recorded.launch(stream)


@contextlib.contextmanager
def capture(device: DeviceLike = None) -> Iterator[Graph]:
    """Records this thread's launches, fills and copies on the device into a graph, and runs none of them."""
    _observed.refuse("capture a graph")
    graph = Graph()
    recorder = _native.Capture(Device(device))
    try:
        yield graph
    except BaseException:
        with contextlib.suppress(Exception):
            recorder.finish()
        raise
    graph._recorded = recorder.finish()


def cache_info() -> CacheInfo:
    hits, misses, directory, problem, entries, size = _native.cache_info()
    return CacheInfo(hits, misses, os.fsdecode(directory), os.fsdecode(problem), entries, size)


def clear_cache() -> None:
    """Removes every compiled kernel from the disk cache."""
    _native.clear_cache()
