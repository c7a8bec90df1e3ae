"""Run a function over folders on an existing Dask cluster, whose workers must see the same files."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from pyanalysis.errors import ClprofError, UsageError

_Result = TypeVar("_Result")
_PATIENCE_SECONDS = 10
"""For the scheduler to answer, and then for its first worker."""
_GATHERED_AT_ONCE = 64


def on_cluster(task: Callable[[Path], _Result], folders: Sequence[Path], address: str) -> Iterator[_Result]:
    """The results in the order of `folders`. The task gets absolute paths."""
    try:
        import distributed
    except ImportError:
        raise ClprofError(
            "--scheduler needs Dask. Install it with `pip install 'clprof[cluster]'`."
        ) from None
    paths = [folder.absolute() for folder in folders]
    with _quiet(), _connect(distributed, address) as client:
        try:
            _check_workers(client, address, paths[:1])
            # Not pure: a trace may have changed since an earlier report on the same path.
            futures = client.map(task, paths, pure=False)
            for first in range(0, len(futures), _GATHERED_AT_ONCE):
                yield from client.gather(futures[first : first + _GATHERED_AT_ONCE])
        except distributed.KilledWorker:
            raise ClprofError(
                f"workers of {address} died while reading the trace. Give each at least 1 GiB a thread."
            ) from None
        except (distributed.CancelledError, distributed.comm.core.CommClosedError):
            raise ClprofError(
                f"the cluster at {address} went away. Start it again, or omit --scheduler."
            ) from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs a traceback for each failure that is also raised."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _connect(distributed: Any, address: str) -> Any:
    way_out = "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
    if not address.strip():
        raise UsageError(f"--scheduler is empty. {way_out}")
    try:
        return distributed.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (ValueError, TypeError):
        raise UsageError(f"'{address}' is no address of a Dask scheduler. {way_out}") from None
    except (OSError, RuntimeError):
        raise ClprofError(f"no Dask scheduler answers at {address}. {way_out}") from None


def _check_workers(client: Any, address: str, paths: Sequence[Path]) -> None:
    """Each question is a function that a worker has without clprof."""
    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise ClprofError(f"{address} has no workers. Start some with `dask worker {address}`.") from None
    ours = metadata.version("clprof")
    for worker, theirs in client.run(metadata.version, "clprof", on_error="return").items():
        if theirs != ours:
            has = f"has clprof {theirs}" if isinstance(theirs, str) else "has no clprof"
            raise ClprofError(f"the worker {worker} {has}. Install clprof {ours} on every worker.")
    for path in paths:
        for worker, entries in client.run(os.listdir, str(path), on_error="return").items():
            if not isinstance(entries, list):
                raise ClprofError(
                    f"the worker {worker} cannot read {path.parent}. "
                    "Workers must run as the trace's owner, and see it at the same path."
                )
