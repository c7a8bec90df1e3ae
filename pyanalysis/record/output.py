"""Choose and claim the trace's folder. What a folder already holds is replaced only on request."""

import contextlib
import itertools
import json
import os
import re
import time
from pathlib import Path

from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.record.job import JobRank
from pyanalysis.trace.storage import folder, runs

_JOB_FILE = "job.json"


def claim(asked: Path | None, name: str, run: runs.Run, job: JobRank | None, *, overwrite: bool) -> Path:
    """A new trace that holds `run`: the folder that was asked for, or one here that is named after `name`."""
    if job:
        if not (asked or job.name):
            raise UsageError("the ranks of this job need one folder to share. Name it with -o DIR.")
        trace = asked or Path(f"clprof-{_label(name)}-{_label(job.name or '')}")
        if overwrite:
            raise UsageError(
                f"ranks cannot overwrite a folder that they share. Remove {trace} before the job."
            )
        _join(trace, job)
    elif asked:
        trace = asked
        _require_empty(trace, overwrite)
    else:
        trace = _new_folder(name)
    # Of two launchers that race for one folder, only one can make this file.
    if not _create_once(runs.path_of(trace, run.rank), runs.encode(run)):
        raise _taken(trace, job)
    return folder.create(trace)


def _label(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII)[:48]


def dated_name(name: str) -> str:
    return f"clprof-{_label(name)}-{time.strftime('%Y%m%d-%H%M%S')}"


def _new_folder(name: str) -> Path:
    stem = dated_name(name)
    for attempt in itertools.count(1):
        path = Path(stem if attempt == 1 else f"{stem}-{attempt}")
        with contextlib.suppress(FileExistsError):
            path.mkdir(mode=0o700)
            break
    return path


def _taken(trace: Path, job: JobRank | None) -> ClprofError:
    if not folder.is_trace(trace):
        return ClprofError(f"{trace} already exists and is not a trace. Name a new or empty folder with -o.")
    remedy = "remove it first" if job else "replace it with --overwrite"
    return ClprofError(f"{trace} already holds a trace. Name another folder with -o, or {remedy}.")


def _make_folder(trace: Path) -> None:
    if os.path.lexists(trace) and not trace.is_dir():
        raise _taken(trace, None)
    trace.mkdir(mode=0o700, parents=True, exist_ok=True)


def _require_empty(trace: Path, overwrite: bool) -> None:
    _make_folder(trace)
    entries = list(trace.iterdir())
    if entries and not (overwrite and folder.is_trace(trace)):
        raise _taken(trace, None)
    if entries:
        _remove_trace(entries)


def _remove_trace(entries: list[Path]) -> None:
    """Anything else that was put beside the trace, such as a report, stays."""
    import shutil

    for entry in entries:
        if entry.is_symlink():
            continue
        if entry.is_dir():
            is_process = (entry / f"process{folder.TABLE_SUFFIX}").exists()
            ours = (folder.BLOBS, folder.OFFLINE, folder.ORIGINS, folder.REPLACE, folder.TUNING)
            if is_process or entry.name in ours:
                shutil.rmtree(entry)
        elif entry.name in (folder.MANIFEST, _JOB_FILE) or re.fullmatch(r"run(-\d+)?\.json", entry.name):
            entry.unlink()


def _join(trace: Path, job: JobRank) -> None:
    """Every rank marks the folder before it adds anything, so what an unmarked folder holds is older."""
    _make_folder(trace)
    marker = trace / _JOB_FILE
    identity = json.dumps({"name": job.name, "ranks": job.ranks}).encode() + b"\n"
    if any(trace.iterdir()) and not marker.exists():
        raise _taken(trace, job)
    if not _create_once(marker, identity) and marker.read_bytes() not in (identity, b""):
        raise _taken(trace, job)


def _create_once(path: Path, content: bytes) -> bool:
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
    except FileExistsError:
        return False
    return True
