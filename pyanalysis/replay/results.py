"""Add what sections collected to a checkpoint's replay folder, without losing what it already holds."""

import shutil
from collections.abc import Mapping
from dataclasses import replace

from pyanalysis import atomic
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.section import Collected
from pyanalysis.trace import results
from pyanalysis.trace.results import SectionStatus
from pyanalysis.trace.schema.replay import REPLAY_TABLES
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import write_table


def status_of(name: str, collected: Collected, where: SectionStatus) -> SectionStatus:
    return replace(where, name=name, status=collected.status, reason=collected.reason)


def save(
    replay: TableFolder, where: SectionStatus, collected: Mapping[str, Collected], *, chose_device: bool
) -> list[str]:
    """Gives the sections whose earlier results were kept instead. The folder changes in one step."""
    statuses, runs = results.read_statuses(replay), results.read_runs(replay)
    new = {name: status_of(name, one, where) for name, one in collected.items()}
    kept = [name for name in new if name in statuses and _is_better(statuses[name], new[name], chose_device)]
    if not (taken := [name for name in new if name not in kept]):
        return kept
    outdated = [*REPLAY_TABLES, *(table for name in taken for table in BY_NAME[name].tables)]
    # The rest may include the tables of a later release's sections.
    others = set(replay.path.glob(f"*{folder.TABLE_SUFFIX}")) - {
        path for one in outdated for path in replay.files(one)
    }
    folder.make_private(replay.path.parent)
    with atomic.replacing_folder(replay.path) as draft:
        for path in others:
            shutil.copy(folder.own(path), draft)
        for name in taken:
            statuses[name], runs[name] = new[name], list(collected[name].runs)
            for spec, table in collected[name].tables.items():
                write_table(draft, spec, table)
        results.write(draft, statuses, runs)
    return kept


def _is_better(old: SectionStatus, new: SectionStatus, chose_device: bool) -> bool:
    """What the application's device measured gives way to another device's results only on request."""
    if old.has_results and old.same_device and not (new.same_device or chose_device):
        return True
    return (old.is_whole, old.has_results) > (new.is_whole, new.has_results)
