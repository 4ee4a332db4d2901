"""Heat spreading round a ring. heat.cpp loads this file, with no Python."""

import cudapy as cp

DIFFUSIVITY = 1 / 4


@cp.kernel
def step(old: cp.float64[:], new: cp.float64[:]):
    i = cp.idx
    # As in Python, index -1 is the last element, so only the right-hand neighbour needs a `%`.
    new[i] = old[i] + DIFFUSIVITY * (old[i - 1] - 2 * old[i] + old[(i + 1) % len(old)])
