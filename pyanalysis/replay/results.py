"""Add what sections collected to a checkpoint's replay folder, without losing what it already holds."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pyanalysis import atomic
from pyanalysis.device.request import Settings
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.counters.analysis import raw_counters
from pyanalysis.sections.counters.tables import COUNTERS
from pyanalysis.sections.section import Collected
from pyanalysis.trace import results
from pyanalysis.trace.results import SectionStatus
from pyanalysis.trace.schema.replay import REPLAY_TABLES
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import write_table


def status_of(name: str, collected: Collected, where: SectionStatus) -> SectionStatus:
    return replace(where, name=name, status=collected.status, reason=collected.reason)


def save(
    replay: TableFolder, where: SectionStatus, collected: Mapping[str, Collected], settings: Settings
) -> list[str]:
    """Gives the sections whose earlier results were kept instead. The folder changes in one step."""
    statuses, runs = results.read_statuses(replay), results.read_runs(replay)
    new = {name: status_of(name, one, where) for name, one in collected.items()}
    fewer = [name for name in new if settings.counters is None and _drops_counters(replay, collected[name])]
    again = [name for name in new if name in statuses]
    standing = [name for name in again if _is_better(statuses[name], new[name], settings, name in fewer)]
    kept = [name for name in standing if statuses[name].has_results]
    if not (taken := [name for name in new if name not in standing]):
        return kept
    outdated = [*REPLAY_TABLES, *(table for name in taken for table in BY_NAME[name].tables)]
    with replacing_tables(replay, outdated) as draft:
        for name in taken:
            statuses[name], runs[name] = new[name], list(collected[name].runs)
            for spec, table in collected[name].tables.items():
                write_table(draft, spec, table)
        results.write(draft, statuses, runs)
    return kept


@contextmanager
def replacing_tables(replay: TableFolder, outdated: Iterable[Table]) -> Iterator[Path]:
    """A draft of the folder without those tables, which takes its place in one step."""
    # The rest may include the tables of a later release's sections.
    others = set(replay.path.glob(f"*{folder.TABLE_SUFFIX}")) - {
        path for one in outdated for path in replay.files(one)
    }
    folder.make_private(replay.path.parent)
    with atomic.replacing_folder(replay.path) as draft:
        for path in others:
            shutil.copy(folder.own(path), draft)
        yield draft


def _is_better(old: SectionStatus, new: SectionStatus, settings: Settings, has_more: bool) -> bool:
    """What the application's device measured gives way to another device's results only on request."""
    is_elsewhere = settings.device is None and old.same_device is not False and not new.same_device
    if is_elsewhere and (old.has_results or (old.same_device and not new.has_results)):
        return True
    # Another device that was asked for may round differently, so its output need not match.
    is_moved = settings.device is not None and old.device != new.device
    # `not-repeatable` ranks with `identical`, so that a race is not hidden by a replay that missed it.
    was, now = ((one.has_results, one.is_whole, is_moved or one.status != "differs") for one in (old, new))
    return was > now or (was == now and has_more)


def _drops_counters(replay: TableFolder, new: Collected) -> bool:
    table = new.tables.get(COUNTERS)
    return table is not None and bool(raw_counters(replay).keys() - table["name"].to_pylist())
