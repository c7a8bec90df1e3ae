"""Whether the patches of `clprof tune` hold in the application."""
