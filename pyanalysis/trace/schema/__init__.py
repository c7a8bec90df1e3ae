"""A trace's tables, defined once for the layer, the reader and the manual."""

from pyanalysis.trace.schema import checkpoint, log

PROCESS_TABLES = {table.name: table for table in (*log.PROCESS_TABLES, *checkpoint.PROCESS_TABLES)}
"""What the layer writes into a process's folder, by name."""
