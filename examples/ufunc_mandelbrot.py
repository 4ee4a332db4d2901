"""The Mandelbrot set as a ufunc of complex numbers. Broadcasting makes the plane, and no thread is named."""

import numpy as np

import cudapy as cp

SHADES = " .:-=+*#%@"
LIMIT = 200


@cp.vectorize(["int32(complex64, int32)", "int32(complex128, int32)"])
def escape_time(c, limit):
    z = 0 * c  # A zero of the same precision as `c`.
    for step in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4:
            return step
    return limit


def main():
    plane = cp.linspace(-2.1, 0.7, 78) + 1j * cp.linspace(-1.1, 1.1, 25)[:, None]
    steps = escape_time(plane, LIMIT)

    expected = np.vectorize(escape_time.py_func)(plane.numpy(), LIMIT)
    # Rounding decides a few points on the very edge.
    assert (steps == expected).mean() > 0.99
    shades = (np.sqrt(steps / LIMIT) * (len(SHADES) - 1)).astype(int)
    for row in shades.tolist():
        print("".join(SHADES[shade] for shade in row))


if __name__ == "__main__":
    main()
