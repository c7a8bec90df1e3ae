"""More workers, for jobs that are not timed."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, Queue
from typing import Self, TypeVar

from pyanalysis.worker.client import Worker

_MAX_HELPERS = 6
_Result = TypeVar("_Result")


def spare_cores() -> int:
    """How many helpers are worth having beside one worker."""
    return min(len(os.sched_getaffinity(0)) - 1, _MAX_HELPERS)


class Pool:
    def __init__(self, helpers: Sequence[Worker] = ()) -> None:
        self.helpers = helpers
        # A worker dies with the thread that started it, so the threads last as long as the pool.
        self._threads: Mapping[Worker, ThreadPoolExecutor] = {one: ThreadPoolExecutor(1) for one in helpers}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.interrupt()
        for thread in self._threads.values():
            thread.shutdown(cancel_futures=True)

    def interrupt(self) -> None:
        for helper in self.helpers:
            helper.interrupt()

    def each(self, task: Callable[[Worker], _Result]) -> list[Future[_Result]]:
        """Every helper does it next, while the caller goes on."""
        return [thread.submit(task, helper) for helper, thread in self._threads.items()]

    def share(
        self, tasks: Sequence[Callable[[Worker], _Result]], own: Worker, max_helpers: int = _MAX_HELPERS
    ) -> list[_Result]:
        """Each is done by whichever worker is free, the caller's `own` among them."""
        futures = [Future[_Result]() for _ in tasks]
        pending = Queue[int]()
        for index in range(len(tasks)):
            pending.put(index)

        def drain(worker: Worker) -> None:
            with suppress(Empty):
                while futures[index := pending.get_nowait()].set_running_or_notify_cancel():
                    try:
                        futures[index].set_result(tasks[index](worker))
                    except Exception as error:
                        futures[index].set_exception(error)

        try:
            for helper in self.helpers[:max_helpers]:
                self._threads[helper].submit(drain, helper)
            drain(own)
            return [one.result() for one in futures]
        finally:
            for one in futures:
                one.cancel()
