"""Throughput against the device's peaks."""
