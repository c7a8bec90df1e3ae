"""What a checkpoint's replay folder says of each section: how its pass ended, where it ran, and its runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from pyanalysis.trace.schema.replay import PASSES, SECTIONS, VERDICTS
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import table_of, write_table

TIMING, ACCESSES = "timing", "accesses"
RAN = ("identical", "differs", "not-repeatable")
"""The statuses of a pass that ran the kernel to its end and compared its output."""
SAME_AS_PLAIN = "it gives the same output as the plain kernel"
"""In a trace without `agrees_with`, only this reason marks a pass that `differs` and is right. Keep it."""

# A folder of format 1 need not have `sections`. Its tables and the kinds of its passes then tell them.
_SECTION_OF_TABLE = {"resources": "occupancy", "peaks": "roofline", "counters": "counters"}
_SECTION_OF_KIND = {"instrumented": ACCESSES, "counters": "counters"}
_REASON = tuple(column for column in SECTIONS.columns if column.name == "reason")


@dataclass(frozen=True)
class SectionStatus:
    """A row of `sections`. Field names are keys of the JSON report."""

    name: str
    status: str = "pending"
    reason: str | None = None
    device: str | None = None
    platform: str | None = None
    driver_version: str | None = None
    same_device: bool | None = None
    local_size: tuple[int, ...] | None = None
    local_size_source: str | None = None

    @property
    def is_whole(self) -> bool:
        return self.status in (*RAN, "measured")

    @property
    def has_results(self) -> bool:
        return self.is_whole or self.status == "partial"

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        local_size = tuple(size for axis in "xyz" if (size := row[f"local_{axis}"]))
        plain = {field.name: row[field.name] for field in fields(cls) if field.name != "local_size"}
        return cls(**plain, local_size=local_size or None)

    def to_row(self) -> dict[str, Any]:
        row = asdict(self)
        sizes = zip("xyz", row.pop("local_size") or (), strict=False)
        return row | {f"local_{axis}": size for axis, size in sizes}


@dataclass(frozen=True)
class KernelRun:
    """A row of `passes`, without its place among the others."""

    kind: str
    device_ns: int | None
    matches: bool = True
    restored_bytes: int = 0


def read_statuses(folder: TableFolder) -> dict[str, SectionStatus]:
    """By name, for each section that has been tried."""
    found = [SectionStatus.from_row(row) for row in folder.rows(SECTIONS)] or _from_verdicts(folder)
    return {one.name: one for one in found}


def _from_verdicts(folder: TableFolder) -> Iterator[SectionStatus]:
    for row in folder.rows(VERDICTS)[:1]:
        yield (timing := SectionStatus.from_row(row | {"name": TIMING}))
        # In format 1, one replay wrote the whole folder. Otherwise the others' devices went with `sections`.
        is_lost = folder.files(SECTIONS) or any(run["section"] for run in folder.rows(PASSES))
        unknown = replace(timing, device=None, platform=None, driver_version=None, same_device=None)
        where = unknown if is_lost else timing
        if status := row["instrumented_status"]:
            yield replace(where, name=ACCESSES, status=status, reason=row["instrumented_reason"])
        for table, name in _SECTION_OF_TABLE.items():
            for first in folder.rows(replace(SECTIONS, name=table, columns=_REASON))[:1]:
                status = "partial" if first["reason"] else "measured"
                yield replace(where, name=name, status=status, reason=first["reason"])


def read_runs(folder: TableFolder) -> dict[str, list[KernelRun]]:
    """Each section's, in order."""
    runs: dict[str, list[KernelRun]] = {}
    for row in folder.rows(PASSES):
        section = row["section"] or _SECTION_OF_KIND.get(row["kind"], TIMING)
        runs.setdefault(section, []).append(KernelRun(*(row[field.name] for field in fields(KernelRun))))
    return runs


def write(path: Path, statuses: Mapping[str, SectionStatus], runs: Mapping[str, Sequence[KernelRun]]) -> None:
    write_table(path, SECTIONS, table_of(SECTIONS, (one.to_row() for one in statuses.values())))
    rows = [asdict(run) | {"section": section} for section, own in runs.items() for run in own]
    write_table(path, PASSES, table_of(PASSES, (row | {"index": index} for index, row in enumerate(rows))))
    if timing := statuses.get(TIMING):
        row = {column: value for column, value in timing.to_row().items() if column != "name"}
        if accesses := statuses.get(ACCESSES):
            row |= {"instrumented_status": accesses.status, "instrumented_reason": accesses.reason}
        write_table(path, VERDICTS, table_of(VERDICTS, [row]))
