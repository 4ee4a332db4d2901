"""Value and gradient of six programs, against the value alone, PyTorch's eager autograd, JAX and Warp."""

import functools
import resource
import statistics
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from bench.harness import (
    Figure,
    Options,
    Row,
    Table,
    UnavailableError,
    attempt,
    best_ms,
    isolated,
    on_gpu,
    require,
    wall_ms,
)
from bench.startup import NO_CACHES

BOTH = "value and gradient"
# The most that the geometric mean, and the worst, of our time over each other's should be.
TARGETS = {"value": (4, 8), "PyTorch": (0.33, None), "JAX": (1.0, None), "Warp": (0.5, None)}
# Early exits and sums in `float32` differ in a few elements, so a gradient is judged as a whole.
TOLERANCE = 0.02
LONG_RECORDS = {"tiny": (1000, 1 << 16), "cpu": (2000, 1 << 20), "gpu": (10_000, 1 << 22)}
_SHARED_NAMES = ("amax", "cumsum", "exp", "floor", "ones_like", "roll", "sin", "sqrt", "where", "zeros_like")

# It waits for its work, and gives the value and the gradient.
Call = Callable[[], tuple[Any, Any]]


def _namespace(library: Any, **own: Any) -> SimpleNamespace:
    return SimpleNamespace(**{name: getattr(library, name) for name in _SHARED_NAMES}, **own)


def _with_torch(program: Any, arrays: Sequence[Any]) -> Call:
    torch = require("torch")
    if on_gpu() and not torch.cuda.is_available():
        raise UnavailableError("this PyTorch has no CUDA")
    xp = _namespace(
        torch,
        repeated=lambda step, count, state: functools.reduce(lambda held, _: step(held), range(count), state),
        to_index=torch.Tensor.long,
        add_at=lambda array, index, values: array.index_add(0, index, values),
    )
    first, *others = (torch.tensor(each, device="cuda" if on_gpu() else "cpu") for each in arrays)
    first.requires_grad_()

    def call() -> tuple[Any, Any]:
        value = program.with_arrays(xp, first, *others)
        (gradient,) = torch.autograd.grad(value, first)
        return value.item(), gradient

    return call


def _with_jax(program: Any, arrays: Sequence[Any]) -> Call:
    jax = require("jax")
    if on_gpu() != (jax.default_backend() == "gpu"):
        raise UnavailableError("JAX is on another device")
    xp = _namespace(
        jax.numpy,
        repeated=lambda step, count, state: jax.lax.fori_loop(0, count, lambda _, held: step(held), state),
        to_index=lambda array: array.astype("int32"),
        add_at=lambda array, index, values: array.at[index].add(values),
    )
    compiled = jax.jit(jax.value_and_grad(functools.partial(program.with_arrays, xp)))
    given = [jax.numpy.asarray(each) for each in arrays]
    return lambda: jax.block_until_ready(compiled(*given))


def _with_warp(program: Any, arrays: Sequence[Any]) -> Call:
    require("warp")
    call: Call = require("bench.peers.warp_programs").value_and_grad(program.with_kernels.__name__, arrays)
    return call


def _error(found: Any, expected: Any) -> float:
    import cudapy as cp

    found, expected = (
        np.asarray(each if np.isscalar(each) else cp.asnumpy(each), float) for each in (found, expected)
    )
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def _time_peer(make: Callable[..., Call], program: Any, arrays: Sequence[Any], ours: Sequence[Any]) -> float:
    call = make(program, arrays)
    error = max(map(_error, call(), ours))
    if not error < TOLERANCE:
        raise (UnavailableError if make is _with_warp else AssertionError)(
            f"for {program.with_kernels.__name__}, the peer's answer differs from ours by {error:.1e}"
        )
    return best_ms(call, 3)


def _check_slope(function: Any, arrays: Sequence[Any], gradient: Any) -> None:
    """Along the gradient, the value must rise by its length."""
    import cudapy as cp

    first, *others = map(cp.asarray, arrays)
    length = float(np.linalg.norm(gradient))
    # A longer step would take particles into other cells.
    reach = min(1e-3 * float(np.abs(first).mean()), 0.05)
    step = gradient * np.float32(reach / float(np.abs(gradient).max()))
    rise = float(function(first + step, *others)) - float(function(first - step, *others))
    np.testing.assert_allclose(rise / (2 * float(np.linalg.norm(step))), length, rtol=0.25)


def _measure(labels: Sequence[str], options: Options) -> Iterator[Row]:
    import cudapy as cp
    from bench.derivative_programs import PROGRAMS

    def finished(function: Any, *arguments: Any) -> Any:
        result = function(*arguments)
        cp.synchronize()
        return result

    peers = {"PyTorch": _with_torch, "JAX": _with_jax, **({} if on_gpu() else {"Warp": _with_warp})}
    for label in labels:
        program = PROGRAMS[label]
        size = program.sizes[options.size or ("gpu" if on_gpu() else "cpu")]
        arrays = [each.astype(np.float32) for each in program.make(size, np.random.default_rng(0))]
        value, both = (
            functools.partial(finished, function, *map(cp.asarray, arrays))
            for function in (program.with_kernels, cp.value_and_grad(program.with_kernels))
        )
        ours = both()
        np.testing.assert_allclose(float(ours[0]), float(value()), rtol=1e-4)
        _check_slope(program.with_kernels, arrays, ours[1])
        row: Row = {BOTH: best_ms(both, 5), "value": best_ms(value, 5)}
        for name, make in peers.items():
            row[name] = attempt(_time_peer, make, program, arrays, ours) if options.wants(name) else None
        yield row


def _first_calls(labels: Sequence[str]) -> Iterator[Row]:
    import cudapy as cp
    from bench.derivative_programs import PROGRAMS

    # Loads the compiler and the package, which is not part of either time.
    cp.grad(lambda x: (-x)[0])(cp.ones(2))
    for label in labels:
        program = PROGRAMS[label]
        arrays = [
            cp.asarray(each, np.float32)
            for each in program.make(program.sizes["tiny"], np.random.default_rng(0))
        ]
        value, both = (
            functools.partial(each, *arrays)
            for each in (program.with_kernels, cp.value_and_grad(program.with_kernels))
        )
        alone, more = (wall_ms(call) - wall_ms(call) for call in (value, both))
        yield {"value": alone, BOTH: alone + more}


def run(options: Options) -> Iterator[Table]:
    """Value and gradient of six programs, against the value alone, PyTorch, JAX and Warp."""
    from bench.derivative_programs import PROGRAMS

    table = Table("Derivatives (ms)", isolated(_measure, list(PROGRAMS), options, timeout=600))
    for name, (mean, worst) in TARGETS.items():
        table.add_ratio(f"over {name}", BOTH, name)
        table.condense(
            f"Over {name}, geometric mean", statistics.geometric_mean, f"over {name}", at_most=mean
        )
        table.condense(f"Over {name}, worst", max, f"over {name}", at_most=worst)
    yield table

    rows = {label: isolated(_first_calls, [label], env=NO_CACHES)[label] for label in PROGRAMS}
    table = Table("Compiling, with the caches off (ms)", rows)
    table.add_ratio("ratio", BOTH, "value")
    table.condense("Over the value's, worst", max, "ratio", at_most=4)
    yield table


def _measure_record(_labels: Sequence[str], steps: int, cells: int) -> Iterator[Row]:
    import cudapy as cp
    from bench import derivative_programs as programs

    side = int(cells**0.5)
    arrays = [cp.asarray(each, np.float32) for each in programs.make_wave(side, np.random.default_rng(0))]
    both = cp.value_and_grad(programs.wave)

    def peak_bytes() -> int:
        """The pool keeps what it has had."""
        free, total = cp.memory_info()
        return total - free if on_gpu() else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10

    programs.WAVE_STEPS = 2
    both(*arrays)
    before, programs.WAVE_STEPS = peak_bytes(), steps
    found = []
    seconds = wall_ms(lambda: (found.extend(both(*arrays)), cp.synchronize())) / 1e3
    grown = peak_bytes() - before
    alone = wall_ms(lambda: found.append(float(programs.wave(*arrays)))) / 1e3
    # Forward mode keeps no record, so it checks the replays.
    _, slope = cp.jvp(lambda speed: programs.wave(speed, arrays[1]), arrays[:1], found[1:2])
    np.testing.assert_allclose(
        [float(found[0]), float(slope)], [found[2], float(np.sum(found[1] ** 2))], rtol=TOLERANCE
    )
    yield {
        "GB": grown / 1e9,
        "GB if all were kept": steps * cells * 4 / 1e9,
        f"{BOTH} (s)": seconds,
        "value (s)": alone,
    }


def _measure_launches(_labels: Sequence[str]) -> Iterator[Row]:
    import cudapy as cp
    from bench import derivative_programs as programs

    arrays = [cp.asarray(each, np.float32) for each in programs.make_wave(4, np.random.default_rng(0))]
    pullback = cp.vjp(programs.wave, *arrays)[1]
    calls: dict[str, Callable[[], Any]] = {
        "plain": lambda: programs.wave(*arrays),
        "recorded": lambda: cp.vjp(programs.wave, *arrays),
        "reversed": lambda: pullback(1.0),
    }

    def microseconds(call: Callable[[], Any]) -> float:
        return best_ms(lambda: (call(), cp.synchronize()), 20) * 1e3 / programs.WAVE_STEPS

    yield {name: microseconds(call) for name, call in calls.items()}


def long_record(options: Options) -> Iterator[Table]:
    """The memory that the gradient of a long wave simulation takes, and the time for each launch."""
    steps, cells = LONG_RECORDS[options.size or ("gpu" if on_gpu() else "cpu")]
    label = f"{steps:,} steps on {cells:,} cells"
    table = Table("A long record", isolated(_measure_record, [label], steps, cells, timeout=3600))
    table.figures = [Figure("GB", size, 8 if on_gpu() else 1) for size in table.column("GB").values()]
    yield table

    table = Table("A launch on 16 cells (us)", isolated(_measure_launches, ["a step of the wave"]))
    table.add_ratio("recorded over plain", "recorded", "plain")
    yield table
