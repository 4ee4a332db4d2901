"""Fourier transforms of short rows, and windows, in one thread. A transform sums each term directly."""

import numpy as np

from cudapy import _small as small


def transform(a, length, count, sign):
    """The first `count` terms, of rows that are cut or padded to that length."""
    if length < 1:
        raise ValueError("a Fourier transform needs at least one point")
    dtype = np.result_type(small.inexact_type(a.dtype), np.complex64)

    def element(at, rows):
        def factors(k):
            angle = sign * 2 * np.pi * (at[-1] * k[0] % length) / length
            return small.at(rows, (*at[:-1], k[0])), complex(np.cos(angle), np.sin(angle))

        return small.total((min(length, rows.shape[-1]),), dtype, factors)

    return small.tabulate((*a.shape[:-1], count), element, a)


def length_of(a, n):
    return np.shape(a)[-1] if n is None else n


@small.offers("numpy.fft.fft")
def fft(a, n=None):
    return transform(np.asarray(a), length_of(a, n), length_of(a, n), -1)


@small.offers("numpy.fft.ifft")
def ifft(a, n=None):
    return transform(np.asarray(a), length_of(a, n), length_of(a, n), 1) / length_of(a, n)


@small.offers("numpy.fft.rfft")
def rfft(a, n=None):
    return transform(np.asarray(a), length_of(a, n), length_of(a, n) // 2 + 1, -1)


@small.offers("numpy.fft.fftfreq")
def fftfreq(n, d=1.0):
    return ((np.arange(n) + n // 2) % n - n // 2) * (1.0 / (n * d))


@small.offers("numpy.fft.rfftfreq")
def rfftfreq(n, d=1.0):
    return np.arange(n // 2 + 1) * (1.0 / (n * d))


def raised_cosine(count, level):
    return level + (1 - level) * np.cos(np.pi * np.arange(1 - count, count, 2) / max(count - 1, 1))


@small.offers("numpy.hanning")
def hanning(M):
    return raised_cosine(M, 0.5)


@small.offers("numpy.hamming")
def hamming(M):
    return raised_cosine(M, 0.54)
