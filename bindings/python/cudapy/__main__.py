"""`python -m cudapy`: versions, devices, and what is wrong, if anything."""

from __future__ import annotations

import platform
import sys
import warnings

import numpy as np

import cudapy as cp
from cudapy import _native

_PROBE = "def probe(x):\n    x[idx] = 2 * idx\n"


def _driver() -> str:
    version, problem = _native.driver_info()
    facts = [f"CUDA {version // 1000}.{version % 1000 // 10}"] if version else []
    return "; ".join(facts + ([f"no GPU can be used: {problem}"] if problem else []))


def _describe(device: cp.Device) -> str:
    facts = device.properties
    memory = f"{facts.total_bytes / 2**30:.0f} GiB"
    if not device.is_gpu:
        return f"{facts.model}, {facts.processors} cores, {memory}"
    major, minor = facts.compute_capability
    return f"{facts.model}, sm_{major}{minor}, {facts.processors} multiprocessors, {memory}"


def _fault(device: cp.Device) -> str | None:
    """What goes wrong when a small kernel runs on the device."""
    try:
        result = cp.zeros(4, np.int32, device=device)
        cp.compile_source(_PROBE, "probe")(4)(result)
        return None if result.tolist() == [0, 2, 4, 6] else "a test kernel gave a wrong result"
    except Exception as error:
        return f"a test kernel failed: {error}"


def _cache() -> str:
    cache = cp.cache_info()
    if cache.problem:
        return f"not used: {cache.problem}"
    return f"{cache.directory}, {cache.entries} entries, {cache.bytes / 1e6:.1f} MB"


def main() -> int:
    warnings.simplefilter("ignore", cp.CudaPyWarning)
    print(f"cudapy {cp.__version__}, Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"driver: {_driver()}")
    problems = []
    for device in cp.devices():
        print(f"{device}: {_describe(device)}")
        if fault := _fault(device):
            problems.append(f"{device}: {fault}")
    try:
        print(f"default device: {cp.current_device()}")
    except cp.DeviceError as error:
        problems.append(str(error))
    print(f"cache: {_cache()}")
    for problem in problems:
        print(f"problem: {problem}")
    if not problems:
        print("A test kernel ran on each device.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
