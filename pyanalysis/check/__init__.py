"""Look for races, divergent barriers, overruns and uninitialised reads in a trace's checkpoints."""
