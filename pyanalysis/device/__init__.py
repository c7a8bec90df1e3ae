"""Restore a checkpoint on a device, launch it, and check its output."""
