"""Whether the plain kernel gives the application's output, and where it does not."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from pyanalysis.device.launch import Launch
from pyanalysis.device.runner import Outcome, Runner, argument_at
from pyanalysis.text import count

_RACE_CHECK_S = 2.0
_MAX_RACE_CHECKS = 200


def repeats(min_count: int, max_count: int, enough_s: float) -> Iterator[int]:
    deadline = time.monotonic() + enough_s
    for index in range(max_count):
        if index >= min_count and time.monotonic() > deadline:
            return
        yield index


def distinct_outputs(launch: Launch) -> int:
    return len({outcome.state for outcome in launch.outcomes})


def status_of(launch: Launch) -> tuple[str, str | None]:
    """The status of the plain kernel's passes so far, and its reason."""
    if all(outcome.matches for outcome in launch.outcomes):
        return "identical", None
    # A race may come out alike many times over, so look for one before saying that the output differs.
    for _ in repeats(0, _MAX_RACE_CHECKS, _RACE_CHECK_S):
        if distinct_outputs(launch) > 1:
            break
        launch.run("race-check", thorough=False)
    if (outputs := distinct_outputs(launch)) > 1:
        return "not-repeatable", (
            f"{count(len(launch.outcomes), 'pass')} from the same memory gave {outputs} different outputs, "
            "as races, atomics and uninitialised reads do"
        )
    elsewhere = "" if launch.runner.same_device else "; it was recorded on another device"
    return "differs", difference(launch.runner) + elsewhere


def wrong_output(launch: Launch, outcomes: Sequence[Outcome]) -> str | None:
    """How the latest passes, of another build, went wrong; None if the plain kernel is no better."""
    states = {outcome.state for outcome in outcomes if not outcome.matches}
    if not states:
        return None
    where = difference(launch.runner)
    for _ in repeats(2, _MAX_RACE_CHECKS, _RACE_CHECK_S):
        if distinct_outputs(launch) > 1 or states <= {outcome.state for outcome in launch.outcomes}:
            return None
        launch.run("race-check", thorough=False)
    return None if distinct_outputs(launch) > 1 else where


def difference(runner: Runner) -> str:
    """Where the latest pass left something else than the application got."""
    for index, memory in runner.memories.items():
        differing_bytes, first = 0, None
        for piece, content in memory.contents(memory.wrong_pieces()):
            places = np.flatnonzero(content != np.fromfile(runner.blobs.path(piece.after), np.uint8))
            differing_bytes += places.size
            if first is None and places.size:
                first = piece.offset + int(places[0])
        if first is not None:
            users = [argument for argument in runner.checkpoint.arguments if argument.memory == index]
            user = argument_at(users, first)
            return (
                f"argument {user.index} differs from the application's output in "
                f"{count(differing_bytes, 'byte')} of {memory.memory.size_bytes:,}, "
                f"the first at byte {first - user.offset:,}"
            )
    return "its output differs from the application's"
