"""Per-line measurement of a kernel, by rewriting its OpenCL C and running that instead."""
