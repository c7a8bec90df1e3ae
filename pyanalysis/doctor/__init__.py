"""Trials of what clprof can do on this machine. Whatever touches a driver runs in a process of its own."""
