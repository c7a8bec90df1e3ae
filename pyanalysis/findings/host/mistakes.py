"""Findings about calls that failed, and objects that were never released."""

from collections.abc import Iterator, Sequence

from pyanalysis.analysis.trace import Analysis
from pyanalysis.findings.host.sites import at_stack, host_finding
from pyanalysis.grouping import grouped
from pyanalysis.opencl.build_log import DRIVERS_FILE
from pyanalysis.opencl.failures import FOLLOWS_FROM
from pyanalysis.profile.finding import Finding
from pyanalysis.summary.host.api_misuse import Unreleased
from pyanalysis.summary.totals import CallFigures
from pyanalysis.text import count, listed, size

_MANY_OBJECTS = 8
_MAX_NAMED = 4


def _first_cause(call: CallFigures, failed: Sequence[CallFigures]) -> CallFigures:
    """The function whose failure explains all the errors of `call`, or else `call` itself."""
    others = [one for one in failed if one is not call]
    causes = [
        next((one for one in others if one.function.startswith(FOLLOWS_FROM.get(error, ()))), None)
        for error in call.faults
    ]
    return _first_cause(causes[0], others) if causes[0] and all(causes) else call


def failed_call(analysis: Analysis) -> Iterator[Finding]:
    log = next((one.build_error for one in analysis.api_usage if one.build_error), None)
    failing = [call for call in analysis.calls if call.faults]
    for same in grouped((_first_cause(call, failing).function, call) for call in failing).values():
        call = next((one for one in same if _first_cause(one, failing) is one), same[0])
        errors, later = call.faults, [one.function for one in same if one is not call]
        named = listed(later) if len(later) <= _MAX_NAMED else count(len(later), "other function")
        followed = f" That would explain the errors of {named}." if later else ""
        codes = ", ".join(
            f"{name} ({number:,})" if len(errors) > 1 else name for name, number in list(errors.items())[:4]
        )
        said = (
            f" The log says: {DRIVERS_FILE.sub('<source>', log)[:200].rstrip('.')}."
            if log and any("PROGRAM_FAILURE" in name for name in errors)
            else ""
        )
        failed = f"{call.failed:,} of {count(call.count, 'call')}"
        retried = sum(one.retried_calls[call.function] for one in analysis.api_usage)
        is_error = bool(later) or retried < call.failed
        made_good = f" The program tried {retried:,} of them again, with success." if retried else ""
        shown = "`clprof calls --errors` shows the arguments."
        yield host_finding(
            id="failed-call",
            function=call.function,
            evidence=f"{failed} of {call.function} failed: {codes}.{said}{made_good}{followed}",
            change=f"Check the result of each call; {shown}" if is_error else f"Nothing need change; {shown}",
            is_error=is_error,
        )


def leak(analysis: Analysis) -> Iterator[Finding]:
    """A few objects left to the exit, by a program that releases nothing, are no leak. None is an error."""
    held = ((one, process.releases_contexts) for process in analysis.api_usage for one in process.unreleased)
    leaked = (one for one, is_tidy in held if is_tidy or one.count >= _MANY_OBJECTS)
    by_maker = sorted(
        grouped(((one.kind, one.function), one) for one in leaked).values(),
        key=lambda same: (-sum(one.bytes or 0 for one in same), -sum(one.count for one in same)),
    )
    if not by_maker:
        return
    most, *others = by_maker
    rest = listed([f"{_counted(same)} of {same[0].function}" for same in others]) if others else None
    change = "Release each when it is no longer needed."
    if most[0].kind == "event":
        change = "Call clReleaseEvent on each, or pass NULL where the event is not needed."
    finding = host_finding(
        id="leak",
        function=most[0].function,
        evidence=_never_released(most) + (f" Also held at the exit: {rest}." if rest else ""),
        change=change,
    )
    yield at_stack(finding, most[0].stack, analysis)


def _counted(same: Sequence[Unreleased]) -> str:
    kind = same[0].kind
    return count(sum(one.count for one in same), f"{kind.upper()} block" if kind in ("svm", "usm") else kind)


def _never_released(same: Sequence[Unreleased]) -> str:
    first, number = same[0], sum(one.count for one in same)
    held = f" ({size(total)})" if (total := sum(one.bytes or 0 for one in same)) else ""
    name = f"{first.kind}#{first.first}" if first.first else None
    if number == 1 and name:
        return f"{name}{held}, made by {first.function}, was never released."
    verb, ending = "were" if number > 1 else "was", f", the first being {name}." if name else "."
    return f"{_counted(same)}{held} made by {first.function} {verb} never released{ending}"
