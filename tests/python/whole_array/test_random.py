import math
import pickle

import numpy as np
import pytest

import cudapy as cp

COUNT = 100_000
# The Kolmogorov-Smirnov distance that a true sample passes once in a thousand.
LIMIT = 1.95 / math.sqrt(COUNT)


def distance(probabilities):
    return np.abs(np.sort(probabilities) - np.linspace(0, 1, len(probabilities))).max()


def draws(rng):
    return [
        rng.random(500),
        rng.uniform(-1, 3, 500, np.float32),
        rng.normal(2, 3, 5000),
        rng.standard_normal(5000, np.float32),
        rng.integers(-5, 2**62 * 3 // 2, 500),
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_have_their_distributions(dtype):
    rng = cp.random.default_rng(1)
    uniform, normal = rng.uniform(2, 6, COUNT, dtype).numpy(), rng.normal(1, 2, COUNT, dtype).numpy()
    assert uniform.dtype == normal.dtype == dtype
    assert distance((uniform - 2) / 4) < LIMIT
    assert distance([(1 + math.erf((x - 1) / 2 / math.sqrt(2))) / 2 for x in normal.tolist()]) < LIMIT
    assert abs(np.corrcoef(uniform, normal)[0, 1]) < 0.02


def test_integers_are_unbiased():
    rng = cp.random.default_rng(2)
    assert set(rng.integers(-2, 2, 200, np.int8, endpoint=True).tolist()) == {-2, -1, 0, 1, 2}
    assert distance(rng.integers(0, 2**64, COUNT, np.uint64).numpy() / 2.0**64) < LIMIT
    # Scaling with no second draws would give the multiples of three a half of the time.
    assert (rng.integers(0, 3 * 2**62, COUNT, np.uint64).numpy() % 3 == 0).mean() == pytest.approx(
        1 / 3, 0.03
    )
    assert rng.integers([0, 10], [1, 11]).tolist() == [0, 10]


def test_a_sequence_depends_only_on_its_seed():
    rng = cp.random.default_rng(3)
    first = rng.random((2, 3)).numpy().ravel().tolist()
    copy = pickle.loads(pickle.dumps(rng))
    assert first + rng.random(4).tolist() == cp.random.default_rng(3).random(10).tolist()
    assert copy.random(4).tolist() == cp.random.default_rng(3).random(10).tolist()[6:]
    assert first != cp.random.default_rng(4).random(6).tolist()
    assert rng.random().shape == () and rng.normal(cp.zeros(3), [[1], [2]]).shape == (2, 3)


@pytest.mark.gpu
def test_every_device_draws_the_same_bits():
    here = draws(cp.random.default_rng(5))
    with cp.on("cpu"):
        there = draws(cp.random.default_rng(5))
    assert [array.numpy().tobytes() for array in here] == [array.numpy().tobytes() for array in there]


@pytest.mark.once
def test_bad_arguments():
    rng = cp.random.default_rng()
    for error, call in (
        (ValueError, lambda: cp.random.default_rng(-1)),
        (ValueError, lambda: rng.integers(3, 3)),
        (ValueError, lambda: rng.integers(300, dtype=np.uint8)),
        (ValueError, lambda: rng.normal(0, -1)),
        (ValueError, lambda: rng.uniform([0, 1], 2, 3)),
        (ValueError, lambda: rng.random(-1)),
        (TypeError, lambda: rng.random(3, np.int32)),
        (TypeError, lambda: rng.integers(2.5)),
    ):
        with pytest.raises(error):
            call()
