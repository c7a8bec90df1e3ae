"""NVIDIA's counters, through CUPTI's device-wide sampling. Its libraries are loaded at run time."""
