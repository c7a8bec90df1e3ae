"""What `clprof tune` prints, and the folder of patches that it leaves."""
