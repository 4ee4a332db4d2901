"""What the tests of the sanitizer share."""

import pytest

import cudapy as cp


def finding(launch, *args):
    with pytest.raises(cp.SanitizerError) as caught, cp.sanitize():
        launch(*args)
    return caught.value


def race_found(launch, *args):
    """The x indices of the two threads, or None."""
    try:
        with cp.sanitize():
            launch(*args)
    except cp.SanitizerError as error:
        assert error.kind == "race", error
        return tuple(thread[0] for thread in error.threads)
    return None


def fill_up_to(array, count):
    for k in range(count):
        array[k] = k
