import dataclasses

import pytest

from cudapy._parallel import tuning


@pytest.fixture(params=["native", "warps"])
def algorithm(request, device, monkeypatch):
    """Runs a test with the device's own algorithms, and with the GPU's in small tiles, so that there are many."""
    if request.param == "warps":
        small = {"fold_lane_bytes": 16, "scan_warps": 2, "scan_lane_bytes": 32, "sort_lane_bytes": 8}
        monkeypatch.setattr(
            tuning, "settings", dataclasses.replace(tuning.settings, warps_on_cpu=True, **small)
        )
    return request.param
