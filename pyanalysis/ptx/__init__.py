"""Read and edit PTX, which NVIDIA's driver gives as an OpenCL program's binary."""
