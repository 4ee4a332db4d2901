"""AXPY as a comprehension, in the manner of Copperhead: the whole of it is one kernel."""

import numpy as np

import cudapy as cp


@cp.jit
def axpy(a, x, y):
    return [a * xi + yi for xi, yi in zip(x, y, strict=True)]


@cp.jit
def dot(x, y):
    return sum(xi * yi for xi, yi in zip(x, y, strict=True))


def main():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 1 << 20), np.float32)

    result = axpy(2.0, x, y)
    np.testing.assert_allclose(result, 2 * x + y, rtol=1e-6)
    print(f"NumPy arrays give a {type(result).__name__} of {result.dtype}")

    on_device = axpy(2.0, cp.asarray(x), cp.asarray(y))
    norm = dot(on_device, on_device) ** 0.5
    np.testing.assert_allclose(norm, np.linalg.norm(result.astype(np.float64)), rtol=1e-5)
    print(f"Device arrays give a result that stays on {on_device.device}; its norm is {norm:.2f}")

    with cp.on("cpu"):
        np.testing.assert_array_equal(axpy(2.0, x, y), result)
    print("The CPU gives the same bits")


if __name__ == "__main__":
    main()
