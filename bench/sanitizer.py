"""The sanitizer's cost on the workloads, and on kernels that are hard for it."""

import functools
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bench import cpu, workload
from bench.harness import ON_CPU, Options, Row, Table, attempt, best_ms, isolated


def _both_ways(*measurement: Any) -> Row:
    import cudapy as cp

    plain = attempt(*measurement)
    with cp.sanitize():
        return {"plain": plain, "sanitized": attempt(*measurement)}


def _measure_workloads(names: Sequence[str], options: Options) -> Iterator[Row]:
    for name in names:
        case = workload.prepare(name, options.size or "cpu")
        yield _both_ways(cpu.checked_ms, cpu.cudapy_launcher, case, case.arguments(), case.reference())


def _hard_case_ms(name: str) -> float:
    import cudapy as cp
    from bench.sanitizer_cases import BLOCK, KERNELS, THREADS, WARP

    x, out = np.ones(THREADS, np.float32), np.zeros(THREADS, np.float32)
    kernel = cp.kernel(KERNELS[name])
    launch = functools.partial(kernel[THREADS // BLOCK, BLOCK], x, out, np.zeros(1, np.uint32))
    launch()
    np.testing.assert_array_equal(out, WARP)
    return best_ms(launch)


def _measure_hard_cases(names: Sequence[str]) -> Iterator[Row]:
    for name in names:
        yield _both_ways(_hard_case_ms, name)


def run(options: Options) -> Iterator[Table]:
    """CPU kernel time under the sanitizer, against the time without it."""
    from bench.sanitizer_cases import KERNELS

    ratio = "sanitized / plain"
    for title, rows in (
        ("on the workloads", isolated(_measure_workloads, options.workloads, options, env=ON_CPU)),
        ("on hard cases", isolated(_measure_hard_cases, list(KERNELS), env=ON_CPU)),
    ):
        table = Table(f"The sanitizer's cost {title} (ms)", rows)
        table.add_ratio(ratio, "sanitized", "plain")
        table.condense(f"{ratio}, geometric mean", statistics.geometric_mean, ratio)
        table.condense(f"{ratio}, worst", max, ratio, at_most=30)
        yield table
