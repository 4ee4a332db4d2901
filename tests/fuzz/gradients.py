"""Compares forward mode with dual numbers, and reverse mode with forward mode by the dot-product test."""

import duals
import numpy as np

import cudapy as cp
from cudapy import _native

# `cp.vjp` also compiles the kernel itself, so the other launches have only their adjoints run.
_ONE_IN_FOR_VJP = 8


class _Packed:
    """Buffers as one array, since each copy makes a GPU switch between workers."""

    def __init__(self, buffers):
        self.host = np.concatenate([np.empty(0), *(data.view(np.float64) for data in buffers.values())])
        ends = np.cumsum([len(data) for data in buffers.values()], dtype=int).tolist()
        self._places = {
            name: (slice(end - len(data), end), data.dtype)
            for (name, data), end in zip(buffers.items(), ends, strict=True)
        }

    def parts(self, whole):
        return {name: whole[place].view(dtype) for name, (place, dtype) in self._places.items()}


def _difference(actual, expected):
    for name, wanted in expected.items():
        wrong = np.flatnonzero(~np.isclose(actual[name], wanted, duals.TOLERANCE, duals.TOLERANCE))
        if len(wrong):
            return f"{name}[{wrong[0]}] is {actual[name][wrong[0]]!r}, not {wanted[wrong[0]]!r}"
    return None


def _dot(left, right):
    return sum(float(np.vdot(left[name], right[name])) for name in left)


def _on_host(arrays):
    return {name: np.asarray(array) for name, array in arrays.items()}


def _adjoints(configured, launch, inputs, direction, weights):
    """Runs nothing but the launch's adjoint."""
    buffers = _Packed(launch.buffers())
    numbers = {name: np.zeros(1) for name in direction if name not in weights}
    adjoints = _Packed(weights | numbers)
    whole = cp.asarray(adjoints.host)
    parts = adjoints.parts(whole)
    views = launch.views()

    def pull(bound, arrays, _sources, _stream):
        names = [bound.name(at) for at in range(len(arrays))]
        homes = [views[name].buffer if name in views else name for name in names]
        varied, _ = bound.needs(arrays, [at for at, home in enumerate(homes) if home in direction])
        shadowed = {homes[at] for at in varied}
        shadows = [
            None
            if home not in shadowed
            else views[name].of(parts[home])
            if name in views
            else parts[home].reshape(())
            for name, home in zip(names, homes, strict=True)
        ]
        bound.pull(arrays, shadows, [(False, False, launch.seed % _ONE_IN_FOR_VJP == 1)] * len(arrays))

    arguments = duals.bind(launch, inputs | buffers.parts(cp.asarray(buffers.host)))
    _native.with_bound(configured, (), arguments, lambda array: array, pull, True)
    return adjoints.parts(np.asarray(whole))


def disagreement(configured, launch, values, tangents):
    """The kind of the first one and its details, or None."""
    inputs, direction = duals.inputs_of(launch)
    point = {name: inputs[name] for name in direction}

    def run(active):
        others = {name: cp.asarray(data) for name, data in launch.buffers().items() if name not in active}
        given = inputs | others | active
        configured(**duals.bind(launch, given))
        return {name: given[name] for name in values}

    results, pushed = map(_on_host, cp.jvp(run, (point,), (direction,)))
    if detail := _difference(results, values):
        return "wrong value", detail
    if detail := _difference(pushed, tangents):
        return "wrong tangent", detail
    rng = np.random.default_rng(launch.seed + 1)
    weights = {name: rng.uniform(-1, 1, len(data)) for name, data in values.items()}
    if launch.seed % _ONE_IN_FOR_VJP == 0:
        pulled = _on_host(cp.vjp(run, point)[1](weights)[0])
    else:
        pulled = _adjoints(configured, launch, inputs, direction, weights)
    forward, reverse = _dot(weights, pushed), _dot(direction, pulled)
    if not abs(forward - reverse) <= duals.TOLERANCE * (1 + _dot(pushed, pushed) ** 0.5):
        return "wrong adjoint", f"the dot product is {reverse}, not {forward}"
    return None
