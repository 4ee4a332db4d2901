"""Whole programs in Numba's dialect, in which features meet that the other tests try one at a time."""

import collections
import hashlib
import math
from dataclasses import astuple, dataclass

import numpy as np
import pytest

from cudapy import cuda, int32, uint32

FULL = 0xFFFFFFFF

pytestmark = pytest.mark.parametrize("tuning", ["never", "gpu"])


def random_array(high, shape, dtype):
    return np.random.default_rng(1).integers(0, high, shape, dtype)


PRIMES = [p for p in range(2, 312) if all(p % q for q in range(2, p))]
ROUND_CONSTANTS = np.array([int(p ** (1 / 3) % 1 * 2**32) for p in PRIMES], np.uint32)
FIRST_STATE = tuple(int(p**0.5 % 1 * 2**32) for p in PRIMES[:8])


@cuda.jit("uint32(uint32, int32)", device=True)
def rotate(x, n):
    return (x >> n) | (x << (32 - n))


def sha256(messages, digests):
    i = cuda.grid(1)
    if i >= len(messages):
        return
    constants = cuda.const.array_like(ROUND_CONSTANTS)
    w = cuda.local.array(64, uint32)
    w[:] = 0
    size = messages.shape[1]
    for j in range(size + 1):
        w[j >> 2] |= (messages[i, j] if j < size else 0x80) << (24 - 8 * (j & 3))
    w[15] = 8 * size
    for j in range(16, 64):
        x, y = w[j - 15], w[j - 2]
        w[j] = w[j - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ x >> 3)
        w[j] += w[j - 7] + (rotate(y, 17) ^ rotate(y, 19) ^ y >> 10)
    a, b, c, d, e, f, g, h = FIRST_STATE
    for j in range(64):
        t = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (e & f ^ ~e & g) + constants[j] + w[j]
        u = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + (a & b ^ a & c ^ b & c)
        a, b, c, d, e, f, g, h = (t + u) & FULL, a, b, c, uint32(d + t), e, f, g
    for j, word in enumerate((a, b, c, d, e, f, g, h)):
        digests[i, j] = word + FIRST_STATE[j]


def test_sha256(tuning):
    messages, digests = random_array(256, (70, 21), np.uint8), np.zeros((70, 8), ">u4")
    cuda.jit(sha256, tuning=tuning)[3, 32](messages, digests)
    assert [row.tobytes() for row in digests] == [hashlib.sha256(row).digest() for row in messages]


EMPTY = np.uint64(2**64 - 1)


def count_keys(keys, table, counts):
    key = keys[cuda.grid(1)]
    slot = (key ^ key >> 33) * 0xFF51AFD7ED558CCD % len(table)
    while cuda.atomic.cas(table, slot, EMPTY, key) not in (EMPTY, key):
        slot = (slot + 1) % len(table)
    cuda.atomic.add(counts, slot, 1)


def test_hash_table(tuning):
    keys = random_array(200, 1000, np.uint64) * np.uint64(2**56 + 1)
    table, counts = np.full(301, EMPTY), np.zeros(301, np.int32)
    cuda.jit(count_keys, tuning=tuning).forall(len(keys))(keys, table, counts)
    found = dict(zip(table[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True))
    assert found == collections.Counter(keys.tolist())


def smith_waterman(first, second, best):
    """A block takes a pair of sequences, and a thread one row. Three diagonals take turns."""
    diagonals = cuda.shared.array((3, 65), int32)
    row, pair = cuda.threadIdx.x, cuda.blockIdx.x
    diagonals[:, row + 1] = 0
    if row == 0:
        diagonals[:, 0] = 0
    current, last, older = diagonals
    for step in range(first.shape[1] + second.shape[1] - 1):
        cuda.syncthreads()
        score = 0
        if 0 <= (column := step - row) < second.shape[1]:
            gain = 2 if first[pair, row] == second[pair, column] else -1
            score = max(0, older[row] + gain, last[row] - 1, last[row + 1] - 1)
        current[row + 1] = score
        cuda.atomic.max(best, pair, score)
        current, last, older = older, current, last


def test_wavefront(tuning):
    first, second = random_array(4, (2, 40), np.uint8), random_array(4, (2, 55), np.int64)
    best = np.zeros(2, np.int32)
    cuda.jit(smith_waterman, tuning=tuning)[2, 40](first, second, best)
    h = np.zeros((2, 41, 56), int)
    for p, i, j in np.ndindex(2, 40, 55):
        gain = 2 if first[p, i] == second[p, j] else -1
        h[p, i + 1, j + 1] = max(0, h[p, i, j] + gain, h[p, i, j + 1] - 1, h[p, i + 1, j] - 1)
    assert best.tolist() == h.max(axis=(1, 2)).tolist()


@dataclass
class Vec:
    x: float
    y: float
    z: float

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return self + -1 * other

    def __rmul__(self, factor):
        return Vec(factor * self.x, factor * self.y, factor * self.z)

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self):
        return 1 / math.sqrt(self @ self) * self


Sphere = collections.namedtuple("Sphere", "centre radius colour")
SCENE = [Sphere(Vec(0.0, 0.0, 3.0), 1.0, Vec(1, 0, 0)), Sphere(Vec(0, -101, 3), 100, Vec(0.5, 0.5, 0.5))]


def distance(origin, ray, sphere):
    offset = origin - sphere.centre
    along = offset @ ray
    square = along**2 - offset @ offset + sphere.radius**2
    return t if square >= 0 and (t := -along - math.sqrt(square)) > 1e-4 else math.inf


def trace(x, y):
    origin, colour, ray = Vec(0, 0, 0), Vec(0, 0, 0), Vec(x / 17 - 0.5, 0.5 - y / 13, 0.7).unit()
    for bounce in range(3):
        t, nearest = min((distance(origin, ray, sphere), i) for i, sphere in enumerate(SCENE))
        if t == math.inf:
            return colour + 0.5**bounce * Vec(0.2, 0.3, 0.9)
        origin += t * ray
        normal = (origin - SCENE[nearest].centre).unit()
        colour += 0.5**bounce * abs(normal @ ray) * SCENE[nearest].colour
        ray -= 2 * (ray @ normal) * normal
    return colour


def render(image):
    x, y = cuda.grid(2)
    if x < image.shape[1] and y < image.shape[0]:
        colour = trace(x, y)
        image[y, x] = colour.x, colour.y, colour.z


def test_ray_tracer(tuning):
    image = np.zeros((13, 17, 3))
    cuda.jit(render, tuning=tuning)[(3, 2), (8, 8)](image)
    np.testing.assert_allclose(
        image, [[astuple(trace(x, y)) for x in range(17)] for y in range(13)], atol=1e-9
    )
