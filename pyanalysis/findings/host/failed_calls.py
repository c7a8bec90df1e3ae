"""Findings about calls that failed: one for each first cause."""

from collections.abc import Iterator, Sequence

from pyanalysis.analysis.trace import Analysis
from pyanalysis.findings.host.sites import host_finding
from pyanalysis.grouping import grouped
from pyanalysis.opencl.build_log import DRIVERS_FILE
from pyanalysis.opencl.failures import FOLLOWS_FROM
from pyanalysis.profile.finding import Finding
from pyanalysis.summary.host.harmless_calls import RELEASE
from pyanalysis.summary.totals import CallFigures
from pyanalysis.text import count, listed

_MAX_NAMED = 4
_SHOWN = "`clprof calls --errors` shows the arguments."
_FIND_A_DEVICE = (
    "Ask for a device that `clprof doctor` lists, or have a CPU answer as a GPU, with `--pose ARCH`."
)


def failed_call(analysis: Analysis) -> Iterator[Finding]:
    failing = [call for call in analysis.calls if call.faults]
    # "No such device" is only an answer, but a program that never got another may have gone on without one.
    suspects = [call for call in analysis.calls if call.faults or call.errors == call.count]
    by_function = {call.function: call for call in suspects}
    for cause, same in grouped((_first_cause(call, suspects).function, call) for call in failing).items():
        yield _finding(by_function[cause], [one.function for one in same if one.function != cause], analysis)


def _first_cause(call: CallFigures, suspects: Sequence[CallFigures]) -> CallFigures:
    """The function whose errors explain all the failures of `call`, or else `call` itself."""
    others = [one for one in suspects if one is not call]
    causes = [
        next((one for one in others if one.function.startswith(FOLLOWS_FROM.get(error, ()))), None)
        for error in call.faults
    ]
    return _first_cause(causes[0], others) if causes and causes[0] and all(causes) else call


def _finding(call: CallFigures, later: Sequence[str], analysis: Analysis) -> Finding:
    """`later` are the functions whose failures follow from its errors."""
    harmless = min(sum(one.harmless_calls[call.function] for one in analysis.api_usage), call.failed)
    sentences = [*_what_failed(call, analysis)]
    if harmless and call.function.startswith(RELEASE):
        sentences.append(f"In {harmless:,} of them the handle was NULL, which does no harm.")
    elif harmless:
        sentences.append(f"The program tried {harmless:,} of them again, with success.")
    if later:
        rest = [count(len(later) - _MAX_NAMED, "more function")] * (len(later) > _MAX_NAMED)
        sentences.append(f"That would explain the errors of {listed([*later[:_MAX_NAMED], *rest])}.")
    is_error = bool(later) or harmless < call.failed
    change = f"Check the result of each call; {_SHOWN}" if is_error else f"Nothing need change; {_SHOWN}"
    return host_finding(
        id="failed-call",
        function=call.function,
        evidence=" ".join(sentences),
        change=change if call.faults else _FIND_A_DEVICE,
        is_error=is_error,
    )


def _what_failed(call: CallFigures, analysis: Analysis) -> Iterator[str]:
    if not (errors := call.faults):
        yield f"{call.function} found no device of the type that was asked for, and the program went on."
        return
    codes = (f"{name} ({number:,})" if len(errors) > 1 else name for name, number in errors.items())
    failed = f"{call.failed:,} of {count(call.count, 'call')}"
    yield f"{failed} of {call.function} failed: {', '.join(list(codes)[:_MAX_NAMED])}."
    log = next((one.build_error for one in analysis.api_usage if one.build_error), None)
    if log and any("PROGRAM_FAILURE" in name for name in errors):
        yield f"The log says: {DRIVERS_FILE.sub('<source>', log)[:200].rstrip('.')}."
