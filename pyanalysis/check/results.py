"""What `check` keeps in a checkpoint's replay folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from pyanalysis.replay.results import replacing_tables
from pyanalysis.trace.schema.check import CHECK_TABLES, COVERAGE, FAULTS
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import table_of, write_table


@dataclass(frozen=True)
class Coverage:
    """The row of `coverage`."""

    work_groups: int | None = None
    work_items: int | None = None
    checked_groups: int = 0
    checked_items: int = 0
    race_checked_items: int = 0
    chosen_local_size: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Fault:
    """A row of `faults`."""

    kind: str
    space: str | None = None
    argument: str | None = None
    offset: int | None = None
    argument_bytes: int | None = None
    is_image: bool | None = None
    is_across_groups: bool | None = None
    arrived: int | None = None
    group_items: int | None = None
    operation: str | None = None
    work_item: str | None = None
    file: str | None = None
    line: int | None = None
    source: str | None = None
    other_operation: str | None = None
    other_work_item: str | None = None
    other_file: str | None = None
    other_line: int | None = None
    other_source: str | None = None

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for the errors of one cause."""
        places = frozenset({(self.file, self.line), (self.other_file, self.other_line)})
        return self.kind, self.space, self.argument, self.operation, places


def read_coverage(replay: TableFolder) -> Coverage | None:
    return next((Coverage(**row) for row in replay.rows(COVERAGE)), None)


def read_faults(replay: TableFolder) -> list[Fault]:
    return [Fault(**row) for row in replay.rows(FAULTS)]


def save(replay: TableFolder, coverage: Coverage, faults: Sequence[Fault]) -> Coverage:
    """Gives the coverage that the trace then has. A check that had less time takes nothing from it."""
    distinct: dict[object, Fault] = {}
    earlier, earlier_faults = _intact(replay)
    if earlier and _reach(earlier) > _reach(coverage):
        coverage = earlier
    for fault in (*earlier_faults, *faults):
        distinct.setdefault(fault.key, fault)
    with replacing_tables(replay, CHECK_TABLES) as draft:
        write_table(draft, COVERAGE, table_of(COVERAGE, [asdict(coverage)]))
        write_table(draft, FAULTS, table_of(FAULTS, map(asdict, distinct.values())))
    return coverage


def _intact(replay: TableFolder) -> tuple[Coverage | None, list[Fault]]:
    """Nothing is taken from a damaged check, since it would be saved with a sound checksum."""
    alone = replay.apart()
    earlier = read_coverage(alone), read_faults(alone)
    return (None, []) if alone.problems else earlier


def _reach(coverage: Coverage) -> tuple[int, int]:
    return coverage.race_checked_items, coverage.checked_items
