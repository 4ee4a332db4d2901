"""SAXPY, a matrix product and Mandelbrot against NumPy. The last two include their copies to and from the device."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from bench import workload
from bench.harness import Figure, Options, Row, Table, best_ms, isolated, on_gpu


def _saxpy(a: Any, x: Any, y: Any) -> None:
    y += a * x


def _matmul(a: Any, b: Any, c: Any) -> None:
    np.matmul(a, b, out=c)


def _mandelbrot(**args: Any) -> None:
    workload.load("mandelbrot", None).reference(**args)


NUMPY: dict[str, Callable[..., None]] = {"saxpy": _saxpy, "matmul_tiled": _matmul, "mandelbrot": _mandelbrot}


def _cudapy_ms(case: workload.Case) -> float:
    import cudapy as cp

    args = (
        case.arguments(lambda array: cp.asarray(array.copy())) if case.name == "saxpy" else case.arguments()
    )
    launch = workload.load(case.name).kernel[case.grid, case.block]

    def call() -> None:
        launch(*args.values())
        cp.synchronize()

    call()
    case.check({name: np.asarray(args[name]) for name in case.module.OUTPUTS}, case.reference())
    return best_ms(call)


def _measure_one(name: str, options: Options) -> Row:
    size = "gpu" if on_gpu() and name == "matmul_tiled" else "cpu"
    case = workload.prepare(name, options.size or size)
    args = case.arguments()
    return {"cudapy": _cudapy_ms(case), "NumPy": best_ms(lambda: NUMPY[name](**args), repeats=2)}


def _measure(names: Sequence[str], options: Options) -> Iterator[Row]:
    return (_measure_one(name, options) for name in names)


def run(options: Options) -> Iterator[Table]:
    """SAXPY, matmul and Mandelbrot on the current device, against NumPy."""
    table = Table("Against NumPy (ms)", isolated(_measure, list(NUMPY), options))
    table.add_ratio("speed-up", "NumPy", "cudapy")
    table.figures = [Figure(f"{name}, speed-up", ratio) for name, ratio in table.column("speed-up").items()]
    yield table
