"""Prices a European and an Asian call option by Monte Carlo, with one path of the share price for each thread.

monte_carlo_pricer.py solves the same problem with whole arrays, and names no thread.
"""

import math
from typing import NamedTuple

import numpy as np

import cudapy as cp
from cudapy import cuda, float32


class Option(NamedTuple):
    spot: float32
    strike: float32
    rate: float32
    volatility: float32
    years: float32


def simulate(option, steps, seed, path):
    """The last price of one path, and its mean. A draw depends only on the seed and the counter."""
    dt = option.years / steps
    drift = (option.rate - 0.5 * option.volatility**2) * dt
    spread = option.volatility * math.sqrt(dt)
    price, total = option.spot, 0
    for step in range(steps):
        price *= math.exp(drift + spread * cp.rng.normal(seed, path * steps + step))
        total += price
    return price, total / steps


@cp.kernel
def sum_payoffs(option, steps, seed, sums):
    """Adds the European payoffs to `sums[0]` and the Asian ones to `sums[1]`, with one atomic for each block."""
    for kind, price in enumerate(simulate(option, steps, seed, cp.idx)):
        block_sum = cp.block.sum(max(price - option.strike, 0))
        if cuda.threadIdx.x == 0:
            cuda.atomic.add(sums, kind, block_sum)


def black_scholes(option):
    def normal_cdf(x):
        return 0.5 * math.erfc(-x / math.sqrt(2))

    spot, strike, rate, volatility, years = option
    spread = volatility * math.sqrt(years)
    d = (math.log(spot / strike) + rate * years) / spread + spread / 2
    return spot * normal_cdf(d) - strike * math.exp(-rate * years) * normal_cdf(d - spread)


def main():
    option = Option(spot=100, strike=105, rate=0.03, volatility=0.2, years=1)
    blocks, threads, steps = 512, 256, 12
    sums = np.zeros(2)

    sum_payoffs[blocks, threads](option, steps, 2015, sums)

    european, asian = sums / (blocks * threads) * math.exp(-option.rate * option.years)
    assert abs(european - black_scholes(option)) < 0.15
    print(f"European call: {european:.3f} (Black-Scholes gives {black_scholes(option):.3f})")
    print(f"Asian call:    {asian:.3f}")


if __name__ == "__main__":
    main()
