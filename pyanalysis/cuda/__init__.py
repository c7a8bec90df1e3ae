"""Launch a checkpoint through CUDA's driver. NVIDIA's tools see only kernels that are launched so."""
