"""Whether the plain kernel gives the application's output, and where it does not."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from pyanalysis.device.launch import Launch
from pyanalysis.device.restored import Outcome, RestoredCheckpoint
from pyanalysis.device.runner import argument_at
from pyanalysis.instrument.frontend import declarations
from pyanalysis.text import count, listed
from pyanalysis.trace.results import SAME_AS_PLAIN
from pyanalysis.worker.errors import WrongOutput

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


def _varies(launch: Launch) -> bool:
    """A race may come out alike many times over, so this looks for one."""
    for _ in repeats(1, _MAX_RACE_CHECKS, _RACE_CHECK_S):
        if distinct_outputs(launch) > 1:
            break
        launch.run("race-check", thorough=False)
    return distinct_outputs(launch) > 1


def _varying_arguments(launch: Launch) -> list[str]:
    """The arguments that reach a piece of memory which the passes left in different states."""
    checkpoint = launch.checkpoint
    pieces = [(memory.index, piece) for memory in checkpoint.memories for piece in memory.pieces]
    states = zip(*(outcome.state for outcome in launch.outcomes), strict=True)
    varying = [place for place, blobs in zip(pieces, states, strict=True) if len(set(blobs)) > 1]
    declared = declarations.top_level(launch.queue, launch.rebuilt.units)
    kernels = (one for one in declared if one.spelling == checkpoint.kernel.name and one.is_definition())
    names = {index: one.spelling for kernel in kernels for index, one in enumerate(kernel.get_arguments())}
    return [
        f"argument {one.index}" + (f" (`{names[one.index]}`)" if names.get(one.index) else "")
        for one in checkpoint.arguments
        if any(
            one.memory == memory and -piece.size_bytes < piece.offset - one.offset < one.size_bytes
            for memory, piece in varying
        )
    ]


def status_of(launch: Launch) -> tuple[str, str | None]:
    """The status of the plain kernel's passes so far, and its reason."""
    if all(outcome.matches for outcome in launch.outcomes):
        return "identical", None
    if _varies(launch):
        outputs = distinct_outputs(launch)
        return "not-repeatable", (
            f"{count(len(launch.outcomes), 'pass')} from the same memory gave {outputs} different outputs in "
            f"{listed(_varying_arguments(launch))}, as races and atomics do; `clprof check` looks for a race"
        )
    elsewhere = "" if launch.runner.same_device else "; it was recorded on another device"
    return "differs", difference(launch.runner) + elsewhere


def status_beside_plain(
    launch: Launch, runner: RestoredCheckpoint, outcomes: Sequence[Outcome], what: str
) -> tuple[str, str | None]:
    """The status of another form of the kernel, the last to run on `runner`. Raises if only that is wrong."""
    states = {outcome.state for outcome in outcomes if not outcome.matches}
    if not states:
        return "identical", None
    where = difference(runner)
    launch.warm_up()
    if len(states | {outcome.state for outcome in launch.outcomes}) == 1:
        return "differs", SAME_AS_PLAIN
    if _varies(launch):
        return "not-repeatable", "the plain kernel's output varies too"
    raise WrongOutput(f"{what} gave another output: {where}")


def difference(runner: RestoredCheckpoint) -> str:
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
