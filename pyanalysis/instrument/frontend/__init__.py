"""Preprocess and parse OpenCL C as the device's compiler does."""
