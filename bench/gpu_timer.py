"""Times work on the GPU with CUDA events, so that the cost of launching it does not count."""

import functools
import statistics
from collections.abc import Callable
from typing import Any

from bench.harness import require

SPIN = r"""
extern "C" __global__ void spin(long long cycles)
{
    long long start = clock64();
    while (clock64() - start < cycles) {}
}
"""
HEAD_START_CYCLES = 3_000_000


@functools.cache
def _spin() -> Any:
    return require("cupy").RawKernel(SPIN, "spin")


def device_ms(launch: Callable[[], object], batch: int = 4, rounds: int = 5) -> float:
    """The median device time of `launch`, which must queue its work on CuPy's current stream.

    The device spins while the host queues a batch, and so runs the batch without gaps.
    """
    cupy = require("cupy")
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    times = []
    for _ in range(rounds):
        _spin()((1,), (1,), (cupy.int64(HEAD_START_CYCLES),))
        start.record()
        for _ in range(batch):
            launch()
        stop.record()
        stop.synchronize()
        times.append(float(cupy.cuda.get_elapsed_time(start, stop)) / batch)
    return statistics.median(times)


def copy_rate(nbytes: int) -> float:
    """The GB/s of a device-to-device copy of `nbytes`, counting the bytes read and the bytes written."""
    cupy = require("cupy")
    source, target = cupy.ones(nbytes, cupy.uint8), cupy.empty(nbytes, cupy.uint8)
    return 2 * nbytes / device_ms(lambda: target.data.copy_from_device_async(source.data, nbytes)) / 1e6
