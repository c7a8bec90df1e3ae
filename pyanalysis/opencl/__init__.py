"""The OpenCL API as data. The layer's wrappers and the decoder of their arguments both follow it."""
