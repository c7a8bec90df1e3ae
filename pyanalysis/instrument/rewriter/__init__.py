"""Add probes to parsed OpenCL C."""
