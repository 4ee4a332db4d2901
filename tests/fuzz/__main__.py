"""Compares random kernels with CPython running the same source. Run it as `python tests/fuzz`.

A failure is shrunk, printed and saved. Once its cause is fixed, its file belongs in `tests/fuzz/found/`.
"""

import argparse
import collections
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import compare
import trials
from cases import Case
from sandbox import CrashError, Sandbox

import cudapy as cp

SECONDS_TO_HANG = 90
LEAST_SIZE = 20


def _parse_arguments():
    parser = argparse.ArgumentParser(prog="python tests/fuzz", description=__doc__)
    option = parser.add_argument
    option("cases", nargs="*", type=Path, help="saved cases to run instead of new kernels")
    option("--seed", type=int, default=0, help="of the first kernel; the others count up from it")
    option("--count", type=int, default=1000, help="how many kernels")
    option("--seconds", type=float, default=float("inf"), help="start no kernel after this long")
    option("--size", type=int, default=200, help="the most expressions and statements in a kernel")
    option("--launches", type=int, default=5, help="of each kernel")
    option("--jobs", type=int, default=1, help="how many processes")
    option("--devices", nargs="+", help="cpu, cuda:N, or ptxas to assemble the PTX; by default all present")
    option("--tunings", nargs="+", choices=compare.TUNINGS, default=compare.TUNINGS)
    option("--rotate", action="store_true", help="give each kernel one tuning on each device, in turn")
    option("--shrink", type=float, default=30, metavar="SECONDS", help="for each failure")
    option("--failures", type=int, default=10, help="stop after this many")
    option("--save", type=Path, metavar="FOLDER", help="where to write the cases that fail")
    return parser.parse_args()


def _verdict(sandbox, function, subject, settings):
    try:
        finding = sandbox.call(function, subject, settings)
    except CrashError as crash:
        return compare.Finding(f"crash: {crash}", "")
    if finding and finding.kind.startswith("DeviceError"):
        sandbox.stop()  # Its GPU context may be lost.
    return finding


def _describe(finding):
    return f"{finding.kind} on {' '.join(finding.setting or ['some device'])}: {finding.detail}"


class Campaign:
    def __init__(self, arguments, settings):
        self._arguments, self._settings = arguments, settings
        self._seeds = iter(range(arguments.seed, arguments.seed + arguments.count))
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._totals = collections.Counter()

    def _next_seed(self):
        with self._lock:
            is_over = time.monotonic() - self._started > self._arguments.seconds
            return (
                None
                if is_over or self._totals["failures"] >= self._arguments.failures
                else next(self._seeds, None)
            )

    def _recipe(self, seed):
        return trials.Recipe(seed, max(self._arguments.size, LEAST_SIZE), self._arguments.launches)

    def _count(self, **counts):
        with self._lock:
            self._totals.update(counts)

    def _report(self, sandbox, seed, finding, settings):
        self._count(failures=1)
        print(f"seed {seed}: {finding.kind}", flush=True)
        if finding.setting:
            settings = [finding.setting]

        def still_fails(candidate):
            nonlocal finding
            found = _verdict(sandbox, trials.check_candidate, candidate, settings)
            is_same = found is not None and found.kind == finding.kind
            finding = found if is_same else finding
            return is_same

        sandbox.stop()
        text = (
            trials.shrink(trials.trial_of(self._recipe(seed)), still_fails, self._arguments.shrink)
            .case()
            .text()
        )
        print(f"--- seed {seed}: {_describe(finding)}\n{text}", flush=True)
        if self._arguments.save:
            self._arguments.save.mkdir(parents=True, exist_ok=True)
            (self._arguments.save / f"{seed}.case").write_text(text, encoding="utf-8")

    def _settings_for(self, seed):
        if not self._arguments.rotate:
            return self._settings
        by_device = collections.defaultdict(list)
        for setting in self._settings:
            by_device[setting[0]].append(setting)
        return [choices[seed % len(choices)] for choices in by_device.values()]

    def _try(self, sandbox, seed):
        settings = self._settings_for(seed)
        try:
            result = sandbox.call(trials.attempt, self._recipe(seed), settings)
        except CrashError as crash:
            result = trials.Result(0, 0, compare.Finding(f"crash: {crash}", ""))
        self._count(
            kernels=int(result.launches > 0),
            launches=result.launches * len(settings),
            errors=result.failing_launches * len(settings),
        )
        if result.finding:
            self._report(sandbox, seed, result.finding, settings)

    def _work(self):
        with Sandbox(SECONDS_TO_HANG) as sandbox:
            while (seed := self._next_seed()) is not None:
                self._try(sandbox, seed)

    def run(self):
        """The number of failures."""
        with ThreadPoolExecutor(self._arguments.jobs) as pool:
            try:
                for job in [pool.submit(self._work) for _ in range(self._arguments.jobs)]:
                    job.result()
            finally:
                self._seeds = iter(())
        totals = self._totals
        devices = " and ".join(dict.fromkeys(device for device, _ in self._settings))
        print(
            f"{totals['kernels']} kernels on {devices}, {totals['launches']} launches "
            f"({totals['errors']} must raise), {totals['failures']} failures in {time.monotonic() - self._started:.0f} s"
        )
        return totals["failures"]


def _replay(paths, settings):
    failures = 0
    with Sandbox(SECONDS_TO_HANG) as sandbox:
        for path in paths:
            if finding := _verdict(
                sandbox, compare.check, Case.parse(path.read_text(encoding="utf-8")), settings
            ):
                print(f"{path}: {_describe(finding)}")
                failures += 1
    print(f"{len(paths)} cases, {failures} failures")
    return failures


def main():
    arguments = _parse_arguments()
    os.environ |= {"CUDAPY_CACHE": "0", "OPENBLAS_NUM_THREADS": "1"}
    settings = compare.settings(arguments.devices or map(str, cp.devices()), arguments.tunings)
    return _replay(arguments.cases, settings) if arguments.cases else Campaign(arguments, settings).run()


if __name__ == "__main__":
    sys.exit(1 if main() else 0)
