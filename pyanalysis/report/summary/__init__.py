"""The few lines that `clprof record` prints when the application has ended."""
