"""How compile time and memory grow with the size of a kernel."""

import resource
from collections.abc import Iterator, Sequence

import numpy as np

from bench.harness import Figure, Options, Row, Table, isolated, wall_ms
from bench.startup import NO_CACHES

STATEMENTS = (
    "a = a * 0.999 + x[i]",
    "b = (b * 31 + {n}) % 1009",
    "a = a - 0.25 if b > {n} % 1009 else a + 0.5",
    "a += x[(i + b) % len(x)]",
    "x[i] = min(a, {n}.0)",
)


def long_kernel(statements: int) -> str:
    body = [STATEMENTS[n % len(STATEMENTS)].format(n=n) for n in range(statements)]
    return "\n    ".join(["def kernel(x):", "i = idx", "a = x[i]", "b = i", *body]) + "\n"


def helper_chain(helpers: int) -> str:
    """Each helper calls the next twice, so inlining them all would double the code at every step."""
    chain = [f"def h{n}(v):\n    return h{n + 1}(v * 0.5) + h{n + 1}(v + 1.0)\n" for n in range(helpers)]
    # Running the chain would take for ever, and the input of zeros never does.
    kernel = "def kernel(x):\n    if x[idx] > 0:\n        x[idx] = h0(x[idx])\n"
    return "".join([*chain, f"def h{helpers}(v):\n    return v\n", kernel])


SERIES = {"statements": (long_kernel, (100, 1000, 10000)), "helpers": (helper_chain, (50, 100, 200))}


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def _measure(_labels: Sequence[str], source: str) -> Iterator[Row]:
    import cudapy as cp

    x = cp.zeros(1, np.float32)
    before = _peak_mb()
    to_ptx = wall_ms(lambda: cp.compile_source(source, "kernel")(1).ptx(x))
    first_call = wall_ms(lambda: (cp.compile_source(source, "kernel")(1)(x), cp.synchronize()))
    yield {"to PTX, ms": to_ptx, "first call, ms": first_call, "peak MB added": _peak_mb() - before}


def run(_options: Options) -> Iterator[Table]:
    """Compile time and memory for 100 to 10,000 statements, and for chains of helpers."""
    table = Table("Compiling large kernels")
    for unit, (write, counts) in SERIES.items():
        for count in counts:
            table.rows |= isolated(_measure, [f"{count} {unit}"], write(count), env=NO_CACHES)
        *_, medium, large = counts
        for column in ("to PTX, ms", "first call, ms"):
            times = table.column(column)
            if f"{medium} {unit}" in times and f"{large} {unit}" in times:
                growth = times[f"{large} {unit}"] / times[f"{medium} {unit}"] * medium / large
                table.figures.append(
                    Figure(f"{column}, growth over linear from {medium} to {large} {unit}", growth)
                )
    yield table
