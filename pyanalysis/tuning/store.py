"""Tuning's results in a trace: a JSON file for each kernel, and a log of the variants of the user's space."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pyanalysis import atomic
from pyanalysis.errors import TraceError
from pyanalysis.summary.overview import Overview
from pyanalysis.text import count
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.storage import checked_json, folder
from pyanalysis.tuning.result import Attempt, TunedKernel
from pyanalysis.typed_json import DAMAGE, typed

_NAME = re.compile(r"\w[\w-]{0,199}")


def make_folder(trace: Path) -> Path:
    return folder.own(folder.make_private(trace / folder.TUNING))


def check_writable(trace: Path) -> None:
    """Before a search, whose results would otherwise be lost."""
    try:
        tempfile.TemporaryFile(dir=make_folder(trace)).close()
    except OSError as error:
        raise TraceError(
            f"tune keeps its results in {trace / folder.TUNING}, which is no folder that it can write "
            f"({error.strerror}). Remove that, or tune a copy of the trace."
        ) from None


def patches_folder(trace: Path) -> Path:
    return trace / folder.TUNING / folder.PATCHES


def earlier_folder(trace: Path, result: TunedKernel) -> Path:
    """For the patch of a result that a slower one has replaced."""
    return trace / folder.TUNING / folder.EARLIER_PATCHES / f"{result.file_stem}-{result.speed_up:.2f}x"


def in_folder(result: TunedKernel, patches: Path) -> TunedKernel:
    """The result with the paths that it has once its files are there."""
    if result.diff is None:
        return result
    return replace(
        result,
        patch=str(patches / f"{result.file_stem}.patch"),
        patch_folder=result.patch_folder or str(patches),
    )


def save(trace: Path, result: TunedKernel) -> None:
    atomic.write_file(make_folder(trace) / f"{result.kernel_id}.json", checked_json.encode(asdict(result)))


def hottest_first(results: Iterable[TunedKernel], overview: Overview) -> list[TunedKernel]:
    found = {one.kernel_id: one for one in results}
    return [found[kernel.id] for kernel in overview.kernels if kernel.id in found]


def load(trace: TraceReader) -> list[TunedKernel]:
    """A file that is damaged is left out, and listed among the trace's problems."""
    root, results = trace.path / folder.TUNING, []
    try:
        paths = sorted(folder.own(root).iterdir()) if root.exists() else []
    except OSError:
        trace.problems.add(root, f"{root} is no folder that can be read, so all tuning is left out.")
        return []
    for path in (one for one in paths if one.suffix == ".json"):
        try:
            result: TunedKernel = typed(TunedKernel, checked_json.decode(folder.own(path).read_bytes()))
            _check(result)
            results.append(result)
        except checked_json.ChecksumError:
            trace.problems.add(
                path, f"{path} is damaged: it fails its checksum, so that kernel's tuning is left out."
            )
        except (*DAMAGE, OSError, TraceError):
            trace.problems.add(path, f"{path} is damaged or unreadable, so that kernel's tuning is left out.")
    return results


def _check(result: TunedKernel) -> None:
    """Refuse a stored result whose names are unsafe as paths, or whose ratios cannot be divided by."""
    gains = [
        result.speed_up,
        *(one.speed_up for one in result.changes),
        *(one.speed_up for one in result.offers),
    ]
    names = (result.file_stem, *(one.blob for one in result.splices))
    if not (all(map(_NAME.fullmatch, names)) and all(gain is None or 1e-9 < gain < 1e12 for gain in gains)):
        raise ValueError


@dataclass(frozen=True)
class Logged:
    settings: dict[str, str]
    attempt: Attempt


class AttemptLog:
    """Each line is written as soon as it is known. One that is damaged or cut short is dropped."""

    def __init__(self, trace: Path, kernel_id: str, complain: Callable[[str], None]) -> None:
        self._path = make_folder(trace) / f"{kernel_id}.jsonl"
        self.known: dict[str, Logged] = {}
        content, lost = folder.own(self._path).read_bytes() if os.path.lexists(self._path) else b"", 0
        for line in filter(None, content.splitlines()):
            try:
                self.known |= typed(dict[str, Logged], checked_json.decode(line))
            except DAMAGE:
                lost += 1
        if lost:
            complain(f"{self._path} had {count(lost, 'damaged line')}, whose variants count as untried.")
            atomic.write_file(self._path, b"".join(map(self._line, self.known)))

    def add(self, key: str, settings: dict[str, str], attempt: Attempt) -> None:
        self.known[key] = Logged(settings, attempt)
        with self._path.open("ab") as log:
            log.write(self._line(key))

    def _line(self, key: str) -> bytes:
        """It also begins with a line end, in case the last write was cut short."""
        return b"\n" + checked_json.encode({key: asdict(self.known[key])})
