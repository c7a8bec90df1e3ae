"""Pure functions from a trace's tables to figures. Nothing here needs a device or runs a trace's code."""
