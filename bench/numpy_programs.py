"""Programs as a NumPy user writes them. Each library runs the same text, with its own namespace as `np`."""

from collections.abc import Callable
from typing import Any

import numpy as np


def softmax(x: Any) -> Any:
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def standardise(x: Any) -> Any:
    return (x - x.mean(axis=0)) / x.std(axis=0)


def conjugate_gradients(b: Any) -> Any:
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    size = (r * r).sum()
    for _ in range(50):
        q = 2.01 * p - np.roll(p, 1) - np.roll(p, -1)
        step = size / (p * q).sum()
        x = x + step * p
        r = r - step * q
        previous, size = size, (r * r).sum()
        p = r + size / previous * p
    return x


def dense_layer(x: Any, w: Any) -> Any:
    return np.tanh(x @ w / 64)


def sort_and_count(x: Any) -> Any:
    ordered = np.sort(x)
    return ordered, np.cumsum(ordered > 0.5, dtype=np.int32)


def norm_and_gelu(x: Any, gain: Any) -> Any:
    centred = x - x.mean(axis=1, keepdims=True)
    y = centred / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5) * gain
    return 0.5 * y * (1 + np.tanh(0.7978846 * (y + 0.044715 * y * y * y)))


def nearest_distance(points: Any, centres: Any) -> Any:
    offsets = points[:, None, :] - centres
    return np.sqrt((offsets * offsets).sum(axis=2).min(axis=1))


def diffusion(u: Any) -> Any:
    for _ in range(10):
        u = u + 0.2 * (np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u)
    return u


def logistic_regression(x: Any, noise: Any) -> Any:
    labels = (x[:, 0] + noise > 0).astype(np.float32)
    w = np.zeros_like(x[0])
    for _ in range(5):
        w = w - x.T @ (1 / (1 + np.exp(-(x @ w))) - labels) / len(labels)
    return w


def embedding_bags(table: Any, scores: Any) -> Any:
    words = (np.abs(scores) * 16384).astype(np.int32) % len(table)
    return table[words].mean(axis=1)


def pendulums(angle: Any, speed: Any) -> Any:
    for _ in range(30):
        speed = speed - 0.01 * np.sin(angle)
        angle = angle + 0.01 * speed
    return angle, speed


def edges(a: Any) -> Any:
    down, across = a[:-2] + 2 * a[1:-1] + a[2:], a[:, :-2] + 2 * a[:, 1:-1] + a[:, 2:]
    strength = np.hypot(down[:, 2:] - down[:, :-2], across[2:] - across[:-2])
    return strength / strength.max()


def row_medians(x: Any) -> Any:
    return np.median(x, axis=1)


def balancing(costs: Any) -> Any:
    kernel = np.exp(-np.abs(costs))
    v = np.ones_like(kernel[0])
    for _ in range(30):
        v = 1 / (kernel.T @ (1 / (kernel @ v)))
    return v


# The shapes of the arguments, which are standard normal float32s.
PROGRAMS: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
    "softmax of rows": (softmax, [(16384, 4096)]),
    "standardised columns": (standardise, [(16384, 4096)]),
    "50 steps of a solver": (conjugate_gradients, [(65536,)]),
    "tanh(x @ w / 64)": (dense_layer, [(4096, 4096), (4096, 4096)]),
    "sort and running count": (sort_and_count, [(1 << 23,)]),
    "layer norm and GELU": (norm_and_gelu, [(32768, 1024), (1024,)]),
    "nearest of 32 centres": (nearest_distance, [(1 << 18, 8), (32, 8)]),
    "10 steps of diffusion": (diffusion, [(2048, 2048)]),
    "5 steps of a regression": (logistic_regression, [(1 << 17, 256), (1 << 17,)]),
    "embedding bags": (embedding_bags, [(1 << 16, 64), (1 << 16, 16)]),
    "30 steps of pendulums": (pendulums, [(1 << 20,), (1 << 20,)]),
    "edges of an image": (edges, [(4096, 4096)]),
    "medians of rows": (row_medians, [(16384, 256)]),
    "30 steps of matrix scaling": (balancing, [(1024, 1024)]),
}
