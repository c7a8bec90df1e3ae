"""The plain passes: time the kernel as the application built it, and judge its output."""

import time
from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from pyanalysis.device.runner import Launch, argument_at
from pyanalysis.text import count

_ENOUGH_S = 0.25
_MAX_PASSES = 25
_PASSES_BY_SECONDS = ((5.0, 1), (0.5, 3), (0.0, 7))
"""The fewest timed passes, for a kernel that takes at least so long."""
_RACE_HUNT_S = 2.0
_RACE_HUNT_PASSES = 200


def run_passes(launch: Launch, kernel: cl.Kernel) -> None:
    local_size = launch.checkpoint.shape.local_size
    seconds = (launch.run(kernel, "warm-up", local_size).device_ns or 0) / 1e9
    fewest = next(passes for at_least, passes in _PASSES_BY_SECONDS if seconds >= at_least)
    for _ in _passes(fewest - 1, _MAX_PASSES - 1, _ENOUGH_S):
        launch.time(kernel, local_size)
    launch.time(kernel, local_size, thorough=True)
    # A race may come out alike many times over, so look for one before saying that the output differs.
    for _ in _passes(0, _RACE_HUNT_PASSES, _RACE_HUNT_S):
        if launch.outcomes[-1].matches or not _is_repeatable(launch):
            break
        launch.run(kernel, "plain", local_size, thorough=False)


def _passes(fewest: int, most: int, enough_s: float) -> Iterator[int]:
    deadline = time.monotonic() + enough_s
    for index in range(most):
        if index >= fewest and time.monotonic() > deadline:
            return
        yield index


def _is_repeatable(launch: Launch) -> bool:
    return len({outcome.state for outcome in launch.outcomes}) == 1


def judge(launch: Launch) -> tuple[str, str | None]:
    """The status of the passes so far, and its reason."""
    if all(outcome.matches for outcome in launch.outcomes):
        return "identical", None
    if not _is_repeatable(launch):
        outputs = len({outcome.state for outcome in launch.outcomes})
        return "not-repeatable", (
            f"{count(len(launch.outcomes), 'pass')} from the same memory gave {outputs} different outputs, "
            "as races, atomics and uninitialised reads do"
        )
    elsewhere = "" if launch.same_device else "; it was recorded on another device"
    return "differs", difference(launch) + elsewhere


def difference(launch: Launch) -> str:
    """Where the latest pass left something else than the application got."""
    for index, memory in launch.memories.items():
        differing_bytes, first = 0, None
        for piece, content in memory.contents(memory.wrong_pieces()):
            places = np.flatnonzero(content != np.fromfile(launch.blobs.path(piece.after), np.uint8))
            differing_bytes += places.size
            if first is None and places.size:
                first = piece.offset + int(places[0])
        if first is not None:
            users = [argument for argument in launch.checkpoint.arguments if argument.memory == index]
            user = argument_at(users, first)
            return (
                f"argument {user.index} differs from the application's output in "
                f"{count(differing_bytes, 'byte')} of {memory.memory.size_bytes:,}, "
                f"the first at byte {first - user.offset:,}"
            )
    return "its output differs from the application's"
