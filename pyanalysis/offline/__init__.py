"""Build kernels with a GPU's own compiler, whether or not that GPU is here."""
