import functools

import pytest

import cudapy as cp


@pytest.fixture(params=["plain", "always"])
def kernel(request):
    """The decorator for a kernel: once for the plainest code, and once for the most tuned."""
    return functools.partial(cp.kernel, tuning=request.param)
