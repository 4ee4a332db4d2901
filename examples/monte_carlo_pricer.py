"""Prices a European and an Asian call by simulation. The paths never leave the device.

option_pricing.py solves the same problem in one kernel, and stores no paths.
"""

import math

import numpy as np

import cudapy as cp

SPOT, STRIKE, RATE, VOLATILITY, YEARS = 100.0, 105.0, 0.03, 0.25, 1.0
PATHS, STEPS = 500_000, 50


@cp.vectorize
def advance(price, noise, dt):
    return price * math.exp((RATE - VOLATILITY**2 / 2) * dt + VOLATILITY * math.sqrt(dt) * noise)


def value_of_call(prices):
    """The mean discounted payoff, and its standard error."""
    payoffs = math.exp(-RATE * YEARS) * np.maximum(prices - STRIKE, 0)
    return float(payoffs.mean()), float(payoffs.std()) / math.sqrt(len(prices))


def black_scholes():
    def normal_cdf(x):
        return (1 + math.erf(x / math.sqrt(2))) / 2

    spread = VOLATILITY * math.sqrt(YEARS)
    d = (math.log(SPOT / STRIKE) + RATE * YEARS) / spread + spread / 2
    return SPOT * normal_cdf(d) - STRIKE * math.exp(-RATE * YEARS) * normal_cdf(d - spread)


def main():
    rng = cp.random.default_rng(2015)
    prices = cp.full(PATHS, SPOT, np.float32)
    averages = cp.zeros_like(prices)
    for _ in range(STEPS):
        advance(prices, rng.standard_normal(PATHS, np.float32), YEARS / STEPS, out=prices)
        averages += prices / STEPS

    european, error = value_of_call(prices)
    assert abs(european - black_scholes()) < 4 * error
    print(f"European call {european:.3f} ± {error:.3f}; Black-Scholes gives {black_scholes():.3f}")
    asian, error = value_of_call(averages)
    print(f"Asian call    {asian:.3f} ± {error:.3f}")


if __name__ == "__main__":
    main()
