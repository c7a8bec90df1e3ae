"""What became of each thing that `--replace` was asked to replace."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyanalysis.opencl.build_log import DRIVERS_FILE, first_error
from pyanalysis.opencl.constants import error_name
from pyanalysis.summary.process import Note
from pyanalysis.text import count, decode, listed
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.launch_arguments import ArgumentHistory, argument_history
from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.storage import replacements
from pyanalysis.trace.storage.replacements import Asked, Assumptions

_MAX_LOG_BYTES = 1 << 16
_MAX_NAMES = 3
_NO_CACHE = (
    "the application made it from a binary. Clear its kernel cache or switch that off, "
    "as PYOPENCL_NO_CACHE=1 and OPENCV_OPENCL_CACHE_ENABLE=0 do"
)

_Told = dict[str, list[tuple[Process, int | None]]]
"""By the code of the layer's note, each process that made it, and the program that it names."""


@dataclass(frozen=True)
class ReplacementFigures:
    """Field names are keys of the JSON report."""

    folder: str
    files: tuple[str, ...]
    kernel: str | None
    """None for every kernel of a program."""
    status: str
    """replaced, failed or unmatched."""
    reason: str | None
    """Why the original ran."""
    kernels: tuple[str, ...]
    """The kernels that the application got from it."""
    options: str | None
    is_resized: bool
    """Whether a launch got other sizes."""
    has_other_shapes: bool
    """Whether a launch kept its sizes, since its shape was not recorded for tuning."""
    has_refused_launches: bool
    assumptions: tuple[str, ...]
    broken_assumptions: tuple[str, ...]
    """What this run did against them."""
    unchecked_reason: str | None
    """Why the call log cannot show whether its arguments kept to them."""


def replacement_figures(trace: TraceReader) -> tuple[ReplacementFigures, ...]:
    asked = replacements.read(trace.path, trace.problems.add)
    told: dict[int, _Told] = defaultdict(lambda: defaultdict(list))
    for process in trace.processes if asked else ():
        for note in process.notes:
            if note["code"].startswith("replace"):
                told[note["value"]][note["code"]].append((process, note["object"]))
    return tuple(_figures(trace, one, told[number]) for number, one in enumerate(asked, 1))


def _figures(trace: TraceReader, asked: Asked, told: _Told) -> ReplacementFigures:
    is_replaced, failure = "replaced" in told, _failure(trace, told)
    made = {name for process, program in told.get("replaced", ()) for name in _kernels(process, program)}
    assumed, history = asked.assumptions, ArgumentHistory()
    if is_replaced and asked.kernel and (assumed.disjoint_arguments or assumed.constants):
        history = argument_history(trace.processes, asked.kernel, 0)
    return ReplacementFigures(
        folder=asked.folder,
        files=asked.files,
        kernel=asked.kernel,
        status="replaced" if is_replaced else "failed" if failure else "unmatched",
        reason=failure or (None if is_replaced else _why_unmatched(trace, asked)),
        kernels=(asked.kernel,) if asked.kernel and is_replaced else tuple(sorted(made)),
        options=asked.options,
        is_resized="replace-resized" in told,
        has_other_shapes="replace-other-shape" in told,
        has_refused_launches="replace-refused" in told,
        assumptions=assumed.sentences,
        broken_assumptions=tuple(_broken(assumed, history)),
        unchecked_reason=history.gap,
    )


def _builds(process: Process) -> Iterator[Build]:
    return (row for rows in process.builds.values() for row in rows)


def _kernels(process: Process, program: int | None) -> set[str]:
    """Only the first substitute is noted, and an application may build a program many times."""
    identities = {one.identity for one in _builds(process) if one.program == program}
    return {
        name
        for one in _builds(process)
        if one.identity in identities
        for name in process.kernel_names(one.id)
    }


def _failure(trace: TraceReader, told: _Told) -> str | None:
    if not_built := told.get("replace-not-built"):
        failed = [one for process, program in not_built for one in _builds(process) if one.program == program]
        return "it did not build" + next((f" ({_error(trace, one)})" for one in failed if one.result), "")
    if "replace-other-kernel" in told:
        return "it lacks a kernel of the original's, or gives that another number of arguments"
    if "replace-variables" in told:
        return "its kernels share program-scope variables, so none can be replaced alone. Apply the patch"
    return None


def _error(trace: TraceReader, build: Build) -> str:
    log = decode(trace.blobs.head(build.log or "", _MAX_LOG_BYTES) or b"")
    return DRIVERS_FILE.sub("<source>", first_error(log)) or error_name(build.result)


def _why_unmatched(trace: TraceReader, asked: Asked) -> str:
    name = asked.recorded_kernel
    forms = {
        rows[0].form
        for process in trace.processes
        for build, rows in process.builds.items()
        if (names := process.kernel_names(build)) and (name is None or name in names)
    }
    if not forms:
        return f"the application made no kernel{f' named {name}' if name else ''}"
    if name is None:
        whole = "no program's whole source is its original. `clprof extract` gives one as OpenCL got it"
        return f"{whole}. Or {_NO_CACHE}" if "binary" in forms else whole
    if "binary" in forms:
        return _NO_CACHE
    if forms == {"il"}:
        return "the application made it from SPIR-V, which has no source to match"
    return (
        f"the application built {name} from another source, other includes or other options than were "
        f"recorded. {'Tune' if asked.kernel else 'Extract'} it from a run like this one, without --replace"
    )


def _broken(assumed: Assumptions, history: ArgumentHistory) -> Iterator[str]:
    if assumed.disjoint_arguments and history.overlap:
        yield f"arguments {history.overlap[0]} and {history.overlap[1]} overlapped"
    for index, seen in sorted(history.values.items()):
        constant = assumed.constants.get(str(index))
        if constant and any(value is None or value.hex() != constant for value in seen):
            yield f"argument {index} had another value than its constant"


def replacement_notes(figures: Sequence[ReplacementFigures]) -> Iterator[Note]:
    """What may have spoilt the run comes first."""
    for one in figures:
        if one.has_refused_launches:
            yield Note(
                "replace-refused",
                f"Launches of {one.kernel} were refused, so the application's results are incomplete: "
                "it was not tuned for their sizes. Tune it on a run like this one.",
            )
        if one.broken_assumptions:
            yield Note(
                "replace-assumption",
                f"The results may be wrong: {one.kernel} was tuned for other arguments, and here "
                f"{listed(one.broken_assumptions)}. Tune it on a run like this one.",
            )
        if one.unchecked_reason:
            yield Note(
                "replace-unchecked",
                f"What the tuned {one.kernel} assumes of its arguments could not be checked: "
                f"{one.unchecked_reason}.",
            )
    if replaced := [_replaced(one) for one in figures if one.status == "replaced"]:
        yield Note("replaced", f"Replaced: {'; '.join(dict.fromkeys(replaced))}.")
    reasons: dict[tuple[str, str], list[str]] = defaultdict(list)
    for one in figures:
        if one.reason:
            reasons[one.status, one.reason].append(_name(one))
    for (status, reason), names in reasons.items():
        what = listed(list(dict.fromkeys(names)))
        if status == "unmatched":
            yield Note("replace-unmatched", f"Nothing matched {what}: {reason}.")
        else:
            partly = "some of " * (status == "replaced")
            yield Note("replace-failed", f"The original ran in place of {partly}{what}: {reason}.")


def _name(one: ReplacementFigures) -> str:
    return f"the tuned {one.kernel}" if one.kernel else listed(one.files)


def _replaced(one: ReplacementFigures) -> str:
    if not one.kernel:
        many = not 0 < len(one.kernels) <= _MAX_NAMES
        return (
            f"{count(len(one.kernels), 'kernel') if many else listed(one.kernels)}, from {listed(one.files)}"
        )
    parts = [
        *["its tuned source"] * bool(one.files),
        *[f"`{one.options}`"] * bool(one.options),
        *["its tuned sizes"] * one.is_resized,
    ]
    others = " (launches of shapes that were not tuned kept their sizes)" * one.has_other_shapes
    return f"{one.kernel}{f', with {listed(parts)}' if parts else ''}{others}"
