"""What the tests of the sanitizer share."""

import pytest

import cudapy as cp


def finding(launch, *args):
    with pytest.raises(cp.SanitizerError) as caught, cp.sanitize():
        launch(*args)
    return caught.value


def fill_up_to(array, count):
    for k in range(count):
        array[k] = k
