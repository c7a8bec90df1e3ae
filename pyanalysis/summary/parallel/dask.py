"""Run a function over folders on an existing Dask cluster, whose workers must see the same files."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from pyanalysis.errors import ClprofError, UsageError

_Result = TypeVar("_Result")
_TIMEOUT_SECONDS = 10
"""For the scheduler to answer, and then for a worker."""
_CLOSING_SECONDS = 2
_GATHERED_AT_ONCE = 64


def on_cluster(task: Callable[[Path], _Result], folders: Sequence[Path], address: str) -> Iterator[_Result]:
    """The results in the order of `folders`. The task gets absolute paths."""
    try:
        import distributed
    except ImportError:
        raise ClprofError(
            "--scheduler needs Dask. Install it with `pip install 'clprof[cluster]'`."
        ) from None
    way_out = "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
    try:
        distributed.comm.addressing.get_address_host_port(address)
    except (ValueError, TypeError, NotImplementedError):
        raise UsageError(f"'{address}' is no address of a Dask scheduler. {way_out}") from None
    paths = [folder.absolute() for folder in folders]
    # Dask's blocking client cannot be given up on: it waits for ever for a port that stays silent.
    with _quiet(), asyncio.Runner() as loop:
        if (client := loop.run(_connect(distributed, address))) is None:
            for_tls = " Dask's configuration must name the certificates." * address.startswith("tls:")
            raise ClprofError(f"no Dask scheduler answers at {address}. {way_out}{for_tls}")
        try:
            loop.run(_check_workers(client, address, paths[:1]))
            futures = loop.run(_submit(client, task, paths))
            for first in range(0, len(futures), _GATHERED_AT_ONCE):
                some = futures[first : first + _GATHERED_AT_ONCE]
                yield from loop.run(_watched(client, address, client.gather(some, asynchronous=True)))
        except distributed.KilledWorker:
            raise ClprofError(
                f"workers of {address} died while reading the trace. Give each at least 1 GiB a thread."
            ) from None
        except (distributed.CancelledError, distributed.comm.core.CommClosedError):
            raise _went_away(address) from None
        finally:
            loop.run(_close(client))


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask, Tornado and asyncio each log a traceback for a failure that is also raised."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(level)


def _went_away(address: str) -> ClprofError:
    return ClprofError(f"the cluster at {address} went away. Start it again, or omit --scheduler.")


async def _connect(distributed: Any, address: str) -> Any:
    client = distributed.Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False, asynchronous=True)
    # Dask fails in any way on what another service replies.
    with suppress(Exception):
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await client
    await _close(client)
    return None


async def _close(client: Any) -> None:
    with suppress(Exception):
        await client.close(timeout=_CLOSING_SECONDS)
    # Or its finaliser would try again, with no loop to run on.
    client.status = "closed"


async def _submit(client: Any, task: Callable[[Path], Any], paths: Sequence[Path]) -> list[Any]:
    # Not pure: a trace may have changed since an earlier report on the same path.
    return list(client.map(task, paths, pure=False))


async def _watched(client: Any, address: str, work: Awaitable[_Result]) -> _Result:
    """Work may take any time, as long as there are workers. Dask would wait for new ones for ever."""
    pending = asyncio.ensure_future(work)
    # If it is given up on, asyncio would print a failure that nobody asked for.
    pending.add_done_callback(lambda done: done.cancelled() or done.exception())
    while not (await asyncio.wait([pending], timeout=1))[0]:
        await _require_worker(client, address)
    if pending.cancelled():
        raise _went_away(address)
    return pending.result()


async def _require_worker(client: Any, address: str) -> None:
    try:
        async with asyncio.timeout(3 * _TIMEOUT_SECONDS):
            for _ in range(2 * _TIMEOUT_SECONDS):
                if client.status != "running":
                    raise _went_away(address)
                if await client.nthreads():
                    return
                await asyncio.sleep(0.5)
    except OSError:
        raise _went_away(address) from None
    raise ClprofError(f"{address} has no workers. Start some with `dask worker {address}`.")


async def _check_workers(client: Any, address: str, paths: Sequence[Path]) -> None:
    """Each question is a function that a worker has without clprof."""

    async def ask(question: Callable[[str], object], about: str) -> dict[str, object]:
        answers = await _watched(client, address, client.run(question, about, on_error="return"))
        return dict(answers)

    await _require_worker(client, address)
    ours = metadata.version("clprof")
    for worker, theirs in (await ask(metadata.version, "clprof")).items():
        if isinstance(theirs, OSError):
            raise ClprofError(f"the worker {worker} does not answer. Start it again, or remove it.")
        if theirs != ours:
            has = f"has clprof {theirs}" if isinstance(theirs, str) else "has no clprof"
            raise ClprofError(f"the worker {worker} {has}. Install clprof {ours} on every worker.")
    for path in paths:
        for worker, entries in (await ask(os.listdir, str(path))).items():
            if not isinstance(entries, list):
                raise ClprofError(
                    f"the worker {worker} cannot read {path.parent}. "
                    "Workers must run as the trace's owner, and see it at the same path."
                )
