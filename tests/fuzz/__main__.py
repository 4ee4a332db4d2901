"""Compares random kernels and jit functions with CPython running the same source. Run it as `python tests/fuzz`.

A failure is saved at once, and shrunk when the run is over. Once its cause is fixed,
its file belongs in `tests/fuzz/found/`.
"""

import argparse
import collections
import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import compare
import trials
from cases import Case
from kernels import THEMES
from sandbox import CrashError, FuzzerError, Sandbox

import cudapy as cp

SECONDS_TO_HANG = 60
# The driver's cache of compiled PTX would never be hit, and all workers would queue for its lock.
ENVIRONMENT = {"CUDAPY_CACHE": "0", "CUDA_CACHE_DISABLE": "1", "OPENBLAS_NUM_THREADS": "1"}


def _parse_arguments():
    parser = argparse.ArgumentParser(prog="python tests/fuzz", description=__doc__)
    option = parser.add_argument
    option("cases", nargs="*", type=Path, help="saved cases to run instead of new kernels")
    option("--seed", type=int, default=0, help="of the first program; the others count up from it")
    option("--count", type=int, default=1000, help="how many programs")
    option("--seconds", type=float, default=float("inf"), help="start no program after this long")
    option("--size", type=int, default=40, help="random choices, after which a kernel is finished off")
    option("--themes", nargs="+", choices=[*THEMES, "jit"], help="make only such programs, equally often")
    option("--jit-share", type=float, default=0.03, help="of programs that are jit functions")
    option("--njit-share", type=float, default=0, help="of programs that numba.njit runs too")
    option("--cpu-share", type=float, default=1, help="of kernels that run on the CPU as well as on a GPU")
    option("--launches", type=float, default=5, help="of each kernel, on average")
    option("--jobs", type=int, default=1, help="how many processes")
    option("--devices", nargs="+", help="cpu, cuda:N, or ptxas to assemble the PTX; by default all present")
    option("--tunings", nargs="+", choices=compare.TUNINGS, default=compare.TUNINGS)
    option("--rotate", action="store_true", help="give each kernel one tuning on each device, in turn")
    option("--shrink", type=float, default=30, metavar="SECONDS", help="for each failure; 0 for none")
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
        self._totals = collections.defaultdict(collections.Counter)  # By the kind of program and the device.
        self._failures = []
        self._left_out = []  # Seeds on which the fuzzer itself failed.

    def _elapsed(self):
        return time.monotonic() - self._started

    def _next_seed(self):
        with self._lock:
            is_over = (
                self._elapsed() > self._arguments.seconds or len(self._failures) >= self._arguments.failures
            )
            return None if is_over else next(self._seeds, None)

    def _theme(self, rng):
        if self._arguments.themes:
            return rng.choice(self._arguments.themes)
        jit, njit = self._arguments.jit_share, self._arguments.njit_share
        usual = rng.choices(list(THEMES), list(THEMES.values()))[0]
        return rng.choices(("jit", "njit", usual), (jit, njit, 1 - jit - njit))[0]

    def _plan(self, seed):
        """The recipe, and the settings to try it under."""
        arguments, rng = self._arguments, random.Random(f"plan {seed}")
        theme = self._theme(rng)
        by_device = collections.defaultdict(list)
        for setting in self._settings:
            by_device[setting.device].append(setting)
        if rng.random() >= arguments.cpu_share and theme != "jit" and len(by_device) > 1:
            by_device.pop("cpu", None)
        settings = [compare.Setting("numba", "njit")] if theme == "njit" else []
        for choices in by_device.values():
            settings += [choices[seed % len(choices)]] if arguments.rotate else choices
        launches = max(int(arguments.launches + rng.random()), 1)
        return trials.Recipe(seed, theme, arguments.size, launches), settings

    def _save(self, seed, trial):
        if self._arguments.save:
            self._arguments.save.mkdir(parents=True, exist_ok=True)
            (self._arguments.save / f"{seed}.case").write_text(trial.text(), encoding="utf-8")

    def _try(self, sandbox, seed):
        recipe, settings = self._plan(seed)
        try:
            tallies, finding = sandbox.call(trials.attempt, recipe, settings)
        except CrashError as crash:
            tallies, finding = {}, compare.Finding(f"crash: {crash}", "")
        with self._lock:
            for device, tally in tallies.items():
                totals = self._totals["jit functions" if recipe.theme == "jit" else "kernels", device]
                totals.update(tally, programs=int(tally["launches"] > 0))
        if finding:
            print(
                f"seed {seed} ({recipe.theme}) after {self._elapsed():.0f} s: {_describe(finding)}",
                flush=True,
            )
            if finding.kind.startswith("DeviceError"):
                sandbox.stop()
            trial = sandbox.call(trials.trial_of, recipe)
            self._save(seed, trial)
            self._failures.append((seed, trial, finding, [finding.setting] if finding.setting else settings))

    def _work(self, _job):
        with Sandbox(SECONDS_TO_HANG) as sandbox:
            while (seed := self._next_seed()) is not None:
                try:
                    self._try(sandbox, seed)
                except (FuzzerError, CrashError) as error:
                    print(f"seed {seed} is left out: {error}", flush=True)
                    self._left_out.append(seed)

    def _shrink(self, failure):
        seed, trial, finding, settings = failure

        def still_fails(candidate):
            nonlocal finding
            found = _verdict(sandbox, trials.check_candidate, candidate, settings)
            is_same = found is not None and found.kind == finding.kind
            finding = found if is_same else finding
            return is_same

        with Sandbox(SECONDS_TO_HANG) as sandbox:
            trial = trials.shrink(trial, still_fails, self._arguments.shrink)
        print(f"--- seed {seed}: {_describe(finding)}\n{trial.text()}", flush=True)
        self._save(seed, trial)

    def _summarise(self):
        for (kind, device), totals in sorted(self._totals.items(), reverse=True):
            programs = totals.pop("programs")
            details = ", ".join(f"{count} {what}" for what, count in totals.items() if count)
            print(f"{programs} {kind} on {device}: {details}")
        left_out = f" and {len(self._left_out)} seeds left out" if self._left_out else ""
        print(f"{len(self._failures)} failures{left_out} in {self._elapsed():.0f} s", flush=True)

    def run(self):
        """The number of failures."""
        with ThreadPoolExecutor(self._arguments.jobs) as pool:
            try:
                list(pool.map(self._work, range(self._arguments.jobs)))
            finally:
                self._seeds = iter(())
                self._summarise()
            if self._arguments.shrink:
                list(pool.map(self._shrink, self._failures))
        return len(self._failures) + len(self._left_out)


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
    os.environ |= ENVIRONMENT
    settings = compare.settings(arguments.devices or map(str, cp.devices()), arguments.tunings)
    return _replay(arguments.cases, settings) if arguments.cases else Campaign(arguments, settings).run()


if __name__ == "__main__":
    sys.exit(1 if main() else 0)
