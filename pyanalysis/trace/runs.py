"""What the launcher saw of the application: `run.json`, or `run-N.json` for each rank of a job."""

import json
from pathlib import Path
from typing import NamedTuple

from pyanalysis.trace import folder

_MAX_BYTES = 1 << 24


class Cause(NamedTuple):
    """Why a trace holds no command."""

    code: str
    message: str


class Run(NamedTuple):
    """Until the application ends, and if the launcher is killed, `exit_status` and `signal` are both None."""

    command: list[str]
    rank: int | None = None
    exit_status: int | None = None
    signal: int | None = None
    wall_ns: int | None = None
    cause: Cause | None = None


def path_of(trace: Path, rank: int | None) -> Path:
    return trace / ("run.json" if rank is None else f"run-{rank}.json")


def encode(run: Run) -> bytes:
    fields = run._asdict() | {"cause": run.cause._asdict() if run.cause else None}
    return json.dumps(fields, indent=1).encode() + b"\n"


def write(trace: Path, run: Run) -> None:
    folder.write_private(path_of(trace, run.rank), encode(run))


def read(trace: Path) -> list[Run]:
    """The runs by rank, without any that is damaged. A trace made without the launcher has none."""
    runs = (_read_one(path) for path in trace.glob("run*.json"))
    return sorted((run for run in runs if run), key=lambda run: run.rank or 0)


def _read_one(path: Path) -> Run | None:
    try:
        with folder.own(path).open("rb") as file:
            fields = json.loads(file.read(_MAX_BYTES))
        numbers = {name: fields.get(name) for name in ("rank", "exit_status", "signal", "wall_ns")}
        if any(type(number) not in (int, type(None)) for number in numbers.values()):
            return None
        cause = fields.get("cause")
        return Run(
            [str(word) for word in fields["command"]],
            cause=Cause(str(cause["code"]), str(cause["message"])) if cause else None,
            **numbers,
        )
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
