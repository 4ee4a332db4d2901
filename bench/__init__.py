"""Benchmarks: each figure is a ratio to a peer, measured in one run. See `python -m bench --help`."""
