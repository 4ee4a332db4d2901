"""The operators that take more than one instruction. Operands arrive with one type, unless it says otherwise."""

import math

import numpy as np

import cudapy as cp
from cudapy import cuda


def float_modulo(a, b):
    rest = math.fmod(a, b)
    if rest == 0:
        return cp._attach(math.copysign(0.0, b), rest)
    return rest + b if (rest < 0) != (b < 0) else rest


def float_floor_divide(a, b):
    # As in NumPy, the 16-bit types round only the result.
    if cp.typeof(a).itemsize == 2:
        return cp._like(long_floor_divide(cp.float32(a), cp.float32(b)), a)
    return long_floor_divide(a, b)


def long_floor_divide(a, b):
    if b == 0:
        return a / b
    rest = math.fmod(a, b)
    quotient = (a - rest) / b
    if rest != 0 and (rest < 0) != (b < 0):
        quotient -= 1
    if quotient == 0:
        return math.copysign(0.0, a / b)
    # The quotient is a whole number but for rounding.
    whole = np.floor(quotient)
    return whole + 1 if quotient - whole > 0.5 else whole


def mixed_floor_divide(a, b):
    """Of a uint64 and a signed integer, in either order. Only Python's result is wrapped, not the operands."""
    size_a, size_b = cp.uint64(abs(a)), cp.uint64(abs(b))
    quotient = size_a // size_b
    return np.where(a < 0 or b < 0, -quotient - (quotient * size_b != size_a), quotient)


def mixed_modulo(a, b):
    size_b = cp.uint64(abs(b))
    rest = cp.uint64(abs(a)) % size_b
    if rest != 0 and a < 0:
        return size_b - rest
    return rest - size_b if rest != 0 and b < 0 else rest


def half_power(x):
    return np.where(x == -math.inf, math.inf, math.sqrt(x) + 0.0)


def integer_power(base, exponent, multiply):
    result = cp._like(1, base)
    while exponent > 0:
        if exponent & 1:
            result = multiply(result, base)
        exponent >>= 1
        if exponent > 0:
            base = multiply(base, base)
    return result


def divmod(a, b):
    return a // b, a % b


def add_modulo(a, b, modulus):
    return a - (modulus - b) if a >= modulus - b else a + b


def multiply_modulo(a, b, modulus):
    if modulus <= 1 << 32:
        return a * b % modulus
    product = cp.uint64(0)
    while b > 0:
        if b & 1:
            product = add_modulo(product, a, modulus)
        a = add_modulo(a, a, modulus)
        b >>= 1
    return product


def power_modulo(base, exp, mod):
    if not (isinstance(base, int) and isinstance(exp, int) and isinstance(mod, int)):
        cp._refuse("pow() with a modulus needs three integers; use (base ** exp) % mod for floats")
    if mod == 0 or exp < 0:
        raise ValueError("pow() with a modulus needs an exponent of 0 or more, and a modulus other than 0")
    modulus, exp = cp.uint64(abs(mod)), int(exp)
    factor = abs(base) % modulus
    if base < 0:
        factor = (modulus - factor) % modulus
    result = 1 % modulus
    while exp > 0:
        if exp & 1:
            result = multiply_modulo(result, factor, modulus)
        factor = multiply_modulo(factor, factor, modulus)
        exp >>= 1
    return cp._like(result - modulus if mod < 0 and result != 0 else result, base + mod)


def bit_count(x):
    return cuda.popc(abs(x))


def bit_length(x):
    return 64 - cuda.clz(int(abs(x)))
