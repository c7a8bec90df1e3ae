"""Findings about errors in a kernel that its instrumented passes show."""

from collections.abc import Iterator

from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_code import MATH_CALL, code_of_kernel
from pyanalysis.sections.accesses.analysis import agreeing_build
from pyanalysis.sections.accesses.findings.waste import memory_name, verb
from pyanalysis.text import count


def write_to_read_only(profile: Profile) -> Iterator[Finding]:
    for line in profile.lines:
        indices = sorted(profile.read_only_arguments.intersection(line.argument_indices))
        if line.kind != "load" and line.executions and indices:
            evidence = (
                f"This line writes to {memory_name(line)} (argument {indices[0]}), which was created with "
                "CL_MEM_READ_ONLY. The result is undefined, and may differ on another device."
            )
            change = f"Create {memory_name(line)} with CL_MEM_READ_WRITE, or write elsewhere."
            yield about(
                profile, "write-to-read-only", evidence, change, None, line, origin="replay", is_error=True
            )


def out_of_bounds(profile: Profile) -> Iterator[Finding]:
    total = profile.totals.outside_accesses if profile.totals else 0
    for line in profile.lines:
        if line.is_out_of_bounds:
            evidence = (
                f"Work-items {verb(line)} {memory_name(line)} outside its buffer here; the launch does so "
                f"{count(total, 'time')} in all. The result is undefined, and may differ on another device."
            )
            change = f"Test the index against the length of {memory_name(line)}, or make the buffer larger."
            yield about(
                profile, "out-of-bounds", evidence, change, None, line, origin="replay", is_error=True
            )


def optimiser_changes_output(profile: Profile) -> Iterator[Finding]:
    """Math functions may rightly round differently in another build, and atomics go in another order."""
    if agreeing_build(profile) != "unoptimised" or any(one.kind == "atomic" for one in profile.lines):
        return
    if not MATH_CALL.search(code_of_kernel(profile)):
        evidence = (
            "Built with -cl-opt-disable it gives another output than the application got. "
            "The driver miscompiles it, or it has a race or undefined behaviour."
        )
        change = (
            "Compare the program's results with that option or on another driver, and run `clprof check`."
        )
        yield about(
            profile, "optimiser-changes-output", evidence, change, None, origin="replay", is_error=True
        )
