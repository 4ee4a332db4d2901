"""Other ways to run a workload's CUDA C on the CPU."""
