"""A trace's tables, defined once. Each module lists its own in `PROCESS_TABLES` or `REPLAY_TABLES`."""

import importlib
import pkgutil

from pyanalysis.trace.schema.table import Table


def _collect(listing: str) -> dict[str, Table]:
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return {table.name: table for module in modules for table in getattr(module, listing, ())}


def process_tables() -> dict[str, Table]:
    """What the layer writes into a process's folder."""
    return _collect("PROCESS_TABLES")


def replay_tables() -> dict[str, Table]:
    """What replay writes into a checkpoint's folder."""
    return _collect("REPLAY_TABLES")
