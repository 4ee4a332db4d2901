"""A jit function's loop of launches goes to the driver in graphs."""

import ctypes

import fake_driver as fake
import numpy as np
import pytest

import cudapy as cp


@cp.kernel
def mark(x):
    x[cp.idx] = 1


@cp.jit
def mark_rows(table, fails=False):
    for i in range(len(table)):
        mark(1 + i % 2)(table[i])
    if fails:
        raise ValueError("at the end")


def test_every_launch_arrives_in_order_with_its_own_arguments():
    for count in (500, 311):
        table, graphs = cp.empty((count, 64), np.float32), fake.calls("cuGraphLaunch")
        with fake.launches(ctypes.c_void_p) as seen:
            mark_rows(table)
        assert [each.values for each in seen] == [[table.ptr + 256 * i] for i in range(count)]
        assert fake.calls("cuGraphLaunch") - graphs > count // 50


def test_launches_before_an_error_are_made():
    with fake.launches() as seen, pytest.raises(ValueError, match="at the end"):
        mark_rows(cp.empty((100, 64), np.float32), True)
    assert len(seen) == 100


def test_a_graph_that_the_driver_refuses_is_an_error():
    with fake.failing("cuGraphLaunch", 1), pytest.raises(cp.DeviceError, match="launch a kernel"):
        mark_rows(cp.empty((500, 64), np.float32))
