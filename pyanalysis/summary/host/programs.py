"""What a process's programs took to build, which it built again, and which it never ran."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from pyanalysis.opencl.constants import families
from pyanalysis.summary.dropped import misses_calls
from pyanalysis.summary.host.call_scan import CallScan
from pyanalysis.summary.host.chosen_calls import ChosenCalls, Purpose
from pyanalysis.summary.stacks.totals import Stack, Stacks
from pyanalysis.trace.kernels import Build, Kernel
from pyanalysis.trace.process import Process


@dataclass(frozen=True)
class BuiltProgram:
    """The first successful build of some code with some options. Later ones are `RepeatedBuild`s."""

    program: int
    function: str
    total_ns: int
    """The time of the build, and of loading or fetching its binary."""
    is_from_source: bool
    is_fetched: bool
    """Whether the application asked for its binary."""
    is_unused: bool
    """Whether none of its kernels was launched. It is False where the log cannot tell."""
    stack: Stack | None


@dataclass(frozen=True)
class RepeatedBuild:
    """Equal code, built with equal options for one device."""

    program: int
    function: str
    builds: int
    repeated_ns: int
    """What all but the first took."""
    stack: Stack | None
    """The stack of the last."""


def built_programs(
    process: Process, scan: CallScan, calls: ChosenCalls, launched: Iterable[Kernel], stacks: Stacks
) -> Iterator[BuiltProgram]:
    used = [kernel.build for kernel in launched]
    keys = {build.key for build in used if build}
    has_hidden_launches = (
        not process.complete
        or None in used
        or misses_calls(process)
        or "clCommandNDRangeKernelKHR" in scan.by_function
        # The application's own program is then not the one that is launched.
        or any(note["code"] == "replaced" for note in process.notes)
    )
    # Some hosts build only for the binary, and launch a program that they make from that.
    runs_binaries = any(build and build.form == "binary" for build in used)
    queries, binary_ns = calls[Purpose.PROGRAM_QUERY], Counter[int]()
    for some in (queries, calls[Purpose.PROGRAM_LOAD]):
        for program, ns in zip(some.subject.tolist(), some.duration_ns.tolist(), strict=True):
            binary_ns[program] += ns
    fetched = set(queries.subject[queries.detail == families()["name"]["CL_PROGRAM_BINARIES"]].tolist())
    stack_of = _stack_finder(calls, stacks)
    for build in _first_builds(process):
        is_for_linking = build.step == "compile" or b"-create-library" in build.options.split()
        may_be_used = has_hidden_launches or is_for_linking or (build.program in fetched and runs_binaries)
        yield BuiltProgram(
            program=build.program,
            function=build.function,
            total_ns=scan.build_ns.get(build.start_ns, 0) + binary_ns.pop(build.program, 0),
            is_from_source=build.form in ("source", "il", "linked"),
            is_fetched=build.program in fetched,
            is_unused=not may_be_used and build.key not in keys,
            stack=stack_of(build),
        )


def repeated_builds(
    process: Process, scan: CallScan, calls: ChosenCalls, stacks: Stacks
) -> Iterator[RepeatedBuild]:
    alike: dict[object, list[Build]] = {}
    for rows in process.builds.values():
        if (build := rows[0]).result == 0 and build.step != "link":
            devices = frozenset(row.device for row in rows)
            alike.setdefault((build.step, build.key, devices), []).append(build)
    stack_of = _stack_finder(calls, stacks)
    for builds in alike.values():
        first, *later = sorted(builds, key=lambda build: build.start_ns)
        if later:
            repeated_ns = sum(scan.build_ns.get(build.start_ns, 0) for build in later)
            yield RepeatedBuild(first.program, first.function, len(builds), repeated_ns, stack_of(later[-1]))


def _stack_finder(calls: ChosenCalls, stacks: Stacks) -> Callable[[Build], Stack | None]:
    builds = calls[Purpose.BUILD]
    threads = dict(zip(builds.start_ns.tolist(), builds.thread.tolist(), strict=True))
    return lambda build: stacks.of_call(threads.get(build.start_ns, 0), build.start_ns)


def _first_builds(process: Process) -> Iterable[Build]:
    firsts: dict[object, Build] = {}
    for build in sorted((rows[0] for rows in process.builds.values()), key=lambda build: build.start_ns):
        if build.result == 0:
            firsts.setdefault((build.step, build.key), build)
    return firsts.values()
