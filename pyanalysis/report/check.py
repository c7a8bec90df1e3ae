"""What `clprof check` prints: how much of each launch it covered, and the errors in kernels."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TextIO

from pyanalysis.check.results import Coverage
from pyanalysis.check.session import Checked
from pyanalysis.findings import Finding
from pyanalysis.grouping import grouped
from pyanalysis.report.json import plain
from pyanalysis.report.model import Report
from pyanalysis.report.terminal import Page
from pyanalysis.report.wording import some_of
from pyanalysis.text import count, place, sizes

FORMAT_VERSION = 1
"""Keys are only ever added under one version."""


def kernel_errors(report: Report, checked: Sequence[Checked]) -> list[Finding]:
    """With those that replay found, so that `check` passes nothing that the report calls an error."""
    ids = {one.checkpoint.kernel.id for one in checked}
    return [one for one in report.findings if one.is_error and one.kernel_id in ids]


def _without_checkpoint(report: Report) -> list[str]:
    profiled = {one.kernel_id for one in report.profiles}
    return [one.label for one in report.kernels if one.id not in profiled]


def write_json(report: Report, checked: Sequence[Checked], stream: TextIO) -> None:
    launches = [
        {
            "kernel": one.checkpoint.kernel.name,
            "kernel_id": one.checkpoint.kernel.id,
            "pid": one.checkpoint.process.pid,
            "launch_index": one.checkpoint.launch_index,
            "global_size": one.checkpoint.shape.global_size,
            **asdict(one.coverage),
        }
        for one in checked
    ]
    document = {
        "format_version": FORMAT_VERSION,
        "findings": plain(kernel_errors(report, checked)),
        "launches": launches,
        "kernels_without_checkpoint": _without_checkpoint(report),
    }
    stream.write(json.dumps(document, indent=1, allow_nan=False) + "\n")


def write_text(report: Report, checked: Sequence[Checked], stream: TextIO) -> None:
    page = Page(stream)
    labels = {one.id: one.label for one in report.kernels}
    for same in grouped((_row_key(one), one) for one in checked).values():
        checkpoint, coverage = same[0].checkpoint, same[0].coverage
        label = labels.get(checkpoint.kernel.id, checkpoint.kernel.name)
        launch = f"launch {checkpoint.launch_index} ({sizes(checkpoint.shape.global_size)})"
        more = f" and {len(same) - 1:,} more" if len(same) > 1 else ""
        page.paragraph("", (label, "bold"), f", {launch}{more}")
        page.paragraph("  ", _covered(coverage))
        if coverage.reason:
            page.paragraph("  ", (coverage.reason, "yellow"))
    if missing := _without_checkpoint(report):
        page.paragraph("", (f"Not checked, for want of a checkpoint: {some_of(missing)}", "yellow"))
    errors = kernel_errors(report, checked)
    for number, finding in enumerate(errors, 1):
        page.blank()
        where = [labels.get(finding.kernel_id or ""), finding.file and place(finding.file, finding.line)]
        page.line(f"{number:>2} ", (finding.id, "bold red"), f"  {', '.join(filter(None, where))}")
        if finding.source:
            page.line("     ", (" ".join(finding.source.split()), "cyan"))
        page.paragraph("   ", finding.evidence, " ", (finding.change, "green"))
    if not errors and (done := sum(one.coverage.checked_groups > 0 for one in checked)):
        page.blank()
        launches = count(done, "launch") if done == len(checked) else f"{done:,} of {len(checked):,} launches"
        page.paragraph("", ("No error", "bold green"), f" in what was checked of {launches}.")
    page.flush()


def _row_key(one: Checked) -> object:
    """A kernel's launches that went unchecked for one reason share a row."""
    return id(one) if one.coverage.checked_items else (one.checkpoint.kernel.id, one.coverage.reason)


def _covered(coverage: Coverage) -> str:
    checked, racing = coverage.checked_items, coverage.race_checked_items
    if not checked:
        return "not checked"
    words = (
        f"{_some(checked, coverage.work_items, 'work-item')}, "
        f"in {_some(coverage.checked_groups, coverage.work_groups, 'work-group')}"
    )
    if coverage.chosen_local_size:
        words += f" of {coverage.chosen_local_size} (the application leaves their size to the driver)"
    if racing < checked:
        words += f"; {count(racing, 'work-item') if racing else 'none'} for races"
    return words


def _some(part: int, whole: int | None, noun: str) -> str:
    if part != whole:
        return f"{part:,} of {count(whole or 0, noun)}"
    return f"all {count(part, noun)}" if part > 1 else f"its one {noun}"
