"""The arguments of hand-written kernels."""

import ctypes

import fake_driver as fake
import numpy as np
import pytest
from common import PTX

import cudapy as cp


def test_python_numbers_take_the_types_of_a_hand_written_kernel():
    scale = cp.load_module(PTX).get_function("scale")
    x = cp.zeros(4, np.float32, device="cuda:1")
    with fake.launches(ctypes.c_float, ctypes.c_void_p, ctypes.c_int32) as seen:
        scale[(2, 3), 64, 0, 100](2, x, -7)
        scale(np.float32(2), x, np.int32(-7), block=(64, 1, 1), grid=(2, 3), shared=100)
    assert seen[0] == seen[1]
    assert vars(seen[0]) == {
        "gpu": 1,
        "stream": 0,
        "grid": (2, 3, 1),
        "block": (64, 1, 1),
        "shared": 100,
        "values": [2, x.ptr, -7],
    }


@pytest.mark.parametrize(
    ("launch", "error", "words"),
    [
        (lambda f, x: f[1, 1](1.0, x), TypeError, "takes 3 arguments"),
        (lambda f, x: f[1, 1](1.0, x, 1.5), TypeError, "argument 3.*float"),
        (lambda f, x: f[1, 1](1.0, x, 1 << 40), ValueError, "does not fit"),
        (lambda f, x: f[1, 1](np.float64(1), x, 1), TypeError, "8 bytes.*has 4"),
        (lambda f, x: f[1, 1](np.int32(1), x, 1), TypeError, "int32"),
        (lambda f, x: f[1, 1](1.0, x[::2], 1), ValueError, "contiguous"),
        (lambda f, x: f[1, 1](1.0, "x", 1), TypeError, "str"),
        (lambda f, x: f[1, 1025](1.0, x, 1), ValueError, "1025.*1024"),
        (lambda f, x: f[1, 1, 0, 1 << 20](1.0, x, 1), ValueError, "shared memory.*232448"),
        (lambda f, x: f(1.0, x, 1), TypeError, "geometry"),
    ],
)
def test_a_bad_launch_of_a_hand_written_kernel(launch, error, words):
    with pytest.raises(error, match=words):
        launch(cp.load_module(PTX).get_function("scale"), cp.zeros(4, np.float32))


def test_a_hand_written_kernel_copies_back_only_what_it_changed():
    host = np.zeros(6, np.float32)[::2]

    @ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p))
    def run(gpu, stream, geometry, params):
        ctypes.c_float.from_address(ctypes.c_void_p.from_address(params[1]).value).value = -0.0
        host[1] = 7

    hook = ctypes.c_void_p.in_dll(fake.library, "fake_kernel")
    hook.value = ctypes.cast(run, ctypes.c_void_p).value
    cp.load_module(PTX).get_function("scale")[1, 1](1.0, host, 3)
    hook.value = None
    assert host.tobytes() == np.float32([-0.0, 7, 0]).tobytes()


def test_a_missing_hand_written_kernel_lists_the_others():
    with pytest.raises(ValueError, match="no kernel 'hidden'; it has scale, pair"):
        cp.load_module(PTX).get_function("hidden")
