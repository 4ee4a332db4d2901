"""Blurs an image by multiplying spectra. On a GPU the transforms are cuFFT's, which needs the `cupy` extra."""

import math

import numpy as np

import cudapy as cp

SIZE = 512
SIGMA = 3.0


@cp.vectorize(["float32(int64, int64)"])
def gaussian(row, column):
    """Centred on the corner, and wrapped around the edges."""
    y, x = min(row, SIZE - row), min(column, SIZE - column)
    return math.exp(-(x * x + y * y) / (2 * SIGMA**2))


def convolve(image, weights):
    return np.fft.irfft2(np.fft.rfft2(image) * np.fft.rfft2(weights), image.shape)


def main():
    image = cp.random.default_rng(0).random((SIZE, SIZE), np.float32)
    weights = gaussian(cp.arange(SIZE)[:, None], cp.arange(SIZE))
    weights /= weights.sum()
    blurred = convolve(image, weights)

    row, column = 100, 200
    centred = np.roll(weights.numpy(), (row, column), (0, 1))
    np.testing.assert_allclose(blurred[row, column], (centred * image.numpy()).sum(), rtol=1e-4)
    print(f"on {blurred.device}, the blur cut the noise from {image.std():.3f} to {blurred.std():.3f}")


if __name__ == "__main__":
    main()
