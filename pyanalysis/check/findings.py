"""The errors that `check` left in a trace, as findings: one for each kernel, kind and memory."""

from collections.abc import Iterable, Iterator, Sequence

from pyanalysis.check.results import Fault, read_faults
from pyanalysis.grouping import grouped
from pyanalysis.profile.finding import Finding
from pyanalysis.profile.profile import Profile
from pyanalysis.text import count, listed, place

_MAX_LINES = 8
_UNDEFINED = "The result is undefined, and may differ on another device."
_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates", "access": "accesses"}
_TEST_COORDINATES = "Test the coordinates against get_image_dim"


def checked_errors(profiles: Iterable[Profile]) -> Iterator[Finding]:
    for kernel_id, own in grouped((one.kernel_id, one) for one in profiles).items():
        # The instrumented pass has its own finding for these.
        known = {(line.file, line.line) for one in own for line in one.lines if line.is_out_of_bounds}
        faults = (
            fault
            for one in own
            for fault in _causes(read_faults(one.tables))
            if (fault.kind, fault.space) != ("out-of-bounds", "global")
            or (fault.file, fault.line) not in known
        )
        for same in grouped(((one.kind, one.space, one.argument), one) for one in faults).values():
            # A stray write does more harm than a stray read.
            first = min(same, key=lambda one: one.operation == "read")
            evidence, change = _WORDS[first.kind](first)
            yield Finding(
                id=first.kind,
                kernel=own[0].kernel,
                kernel_id=kernel_id,
                file=first.file or first.other_file,
                line=first.line or first.other_line,
                source=first.source or first.other_source,
                evidence=evidence + _other_lines(first, same),
                change=change,
                is_error=True,
                origin="replay",
            )


def _causes(faults: Sequence[Fault]) -> Iterator[Fault]:
    """Oclgrind puts a pixel beyond the end of a row into the next row, where it looks like a race."""
    overruns = {(one.argument, one.line) for one in faults if one.is_image and one.kind == "out-of-bounds"}
    return (one for one in faults if one.kind != "data-race" or (one.argument, one.line) not in overruns)


def _other_lines(first: Fault, same: Sequence[Fault]) -> str:
    def places(faults: Iterable[Fault]) -> set[tuple[str, int]]:
        pairs = (pair for one in faults for pair in ((one.file, one.line), (one.other_file, one.other_line)))
        return {(file, line) for file, line in pairs if file and line}

    others = [place(*pair) for pair in sorted(places(same) - places([first]))]
    more = [count(len(others) - _MAX_LINES, "more line")] * (len(others) > _MAX_LINES)
    return f" It also happens at {listed(others[:_MAX_LINES] + more)}." if others else ""


def _memory(fault: Fault) -> str:
    return f"`{fault.argument}`" if fault.argument else f"{fault.space} memory"


def _who(work_item: str | None) -> str:
    return f"work-item {work_item}" if work_item else "an asynchronous copy"


def _verb(operation: str | None) -> str:
    return _VERBS.get(operation or "", "reaches")


def _opening(fault: Fault) -> str:
    who = _who(fault.work_item)
    return f"{who[0].upper()}{who[1:]} {_verb(fault.operation)}"


def _at(file: str | None, line: int | None) -> str:
    return f" at {place(file, line)}" if line else ""


def _data_race(fault: Fault) -> tuple[str, str]:
    what = f"byte {fault.offset or 0:,} of `{fault.argument}`" if fault.argument else _memory(fault)
    other = _who(fault.other_work_item) + (", of another work-group," if fault.is_across_groups else "")
    evidence = (
        f"{_opening(fault)} {what}{_at(fault.file, fault.line)}, and {other} {_verb(fault.other_operation)} "
        f"the same place{_at(fault.other_file, fault.other_line)}, in no fixed order."
    )
    if fault.is_image and fault.operation == fault.other_operation:
        return evidence, f"{_TEST_COORDINATES}: a pixel past a row's end counts as one of the next row."
    if fault.is_across_groups:
        return evidence, "No barrier orders work-groups: use atomics, another buffer, or a second launch."
    if fault.other_operation == "write" and fault.operation == "write":
        return evidence, "Give each work-item a place of its own, let only one write, or use atomics."
    fence = "CLK_LOCAL_MEM_FENCE" if fault.space == "local" else "CLK_GLOBAL_MEM_FENCE"
    return evidence, (
        f"Put barrier({fence}) between the two, even within a wave, or use atomics. "
        f"A barrier without that flag does not order {fault.space} memory."
    )


def _barrier_divergence(fault: Fault) -> tuple[str, str]:
    what = "barrier" if fault.operation == "barrier" else "asynchronous copy"
    if fault.arrived is not None:
        items = count(fault.group_items or 0, "work-item")
        evidence = f"Only {fault.arrived:,} of a work-group's {items} reach this {what}."
    elif (fault.file, fault.line) == (fault.other_file, fault.other_line):
        evidence = f"The work-items of one work-group do not all make the same call of this {what}."
    else:
        evidence = (
            f"Work-item {fault.work_item} reaches this {what} while others of its work-group are at "
            f"the one{_at(fault.other_file, fault.other_line)}."
        )
    return (
        f"{evidence} The result is undefined, and may be a hang.",
        "Let every work-item reach it: move it out of the branch or loop, and guard only the work.",
    )


def _out_of_bounds(fault: Fault) -> tuple[str, str]:
    if fault.is_image:
        return (
            f"{_opening(fault)} a pixel outside the image `{fault.argument}`. {_UNDEFINED}",
            f"{_TEST_COORDINATES}, or launch no more work-items than the image has pixels.",
        )
    if fault.argument:
        length = count(fault.argument_bytes or 0, "byte")
        where = f"`{fault.argument}` at byte {fault.offset or 0:,}, outside its {length}"
    elif fault.space == "global":
        where = "global or constant memory outside every buffer and array"
    else:
        where = f"a {fault.space} array at byte {fault.offset or 0:,}, outside its bounds"
    holder = "buffer" if fault.argument else "array"
    return (
        f"{_opening(fault)} {where}. {_UNDEFINED}",
        f"Test the index against the {holder}'s length, or make the {holder} larger.",
    )


def _uninitialised_read(fault: Fault) -> tuple[str, str]:
    return (
        f"{_opening(fault)} {_memory(fault)} at byte {fault.offset or 0:,}, and the output depends on it. "
        "That buffer was made without content, and no command or kernel has written to it.",
        "Fill it before the launch, as with clEnqueueFillBuffer, or have the kernel write it first.",
    )


_WORDS = {
    "data-race": _data_race,
    "barrier-divergence": _barrier_divergence,
    "out-of-bounds": _out_of_bounds,
    "uninitialised-read": _uninitialised_read,
}
