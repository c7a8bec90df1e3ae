"""A trace's tables, defined once for the layer, the reader and the manual."""

from pyanalysis.trace.schema import checkpoint, log
from pyanalysis.trace.schema.table import Table

_DEFINED = (*vars(log).values(), *vars(checkpoint).values())
PROCESS_TABLES = {table.name: table for table in _DEFINED if isinstance(table, Table)}
"""What the layer writes into a process's folder, by name: every table that those two modules define."""
