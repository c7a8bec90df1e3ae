"""The modelled memory transactions of many kernels beside an NVIDIA GPU's counters."""
