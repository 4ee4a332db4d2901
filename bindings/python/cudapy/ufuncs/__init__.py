"""`vectorize` and `guvectorize`, which make ufuncs of Python functions."""

from cudapy.ufuncs.generalised import guvectorize
from cudapy.ufuncs.scalar import vectorize

__all__ = ["guvectorize", "vectorize"]
