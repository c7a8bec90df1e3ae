"""What the launcher saw of the application: `run.json`, or `run-N.json` for each rank of a job."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pyanalysis import atomic
from pyanalysis.trace.storage import checked_json, folder

_MAX_BYTES = 1 << 24
_BITS = {"rank": 31, "exit_status": 31, "signal": 31, "wall_ns": 63}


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
    pose: str | None = None


def path_of(trace: Path, rank: int | None) -> Path:
    return trace / ("run.json" if rank is None else f"run-{rank}.json")


def encode(run: Run) -> bytes:
    fields = run._asdict() | {"cause": run.cause._asdict() if run.cause else None}
    return checked_json.encode(fields, indent=1)


def write(trace: Path, run: Run) -> None:
    atomic.write_file(path_of(trace, run.rank), encode(run))


def read(trace: Path, complain: Callable[[Path, str], None] | None = None) -> list[Run]:
    """The runs by rank, without any that is damaged. A trace made without the launcher has none."""
    runs = {
        path: _read_one(path) for path in sorted([*trace.glob("run.json"), *trace.glob("run-[0-9]*.json")])
    }
    for path, run in runs.items():
        if run is None and complain:
            complain(path, f"{path} is damaged, so how the application ended is not known.")
    return sorted(filter(None, runs.values()), key=lambda run: run.rank or 0)


def _read_one(path: Path) -> Run | None:
    try:
        with folder.own(path).open("rb") as file:
            fields = checked_json.decode(file.read(_MAX_BYTES))
    except (OSError, ValueError, RecursionError):
        return None
    if not (isinstance(fields, dict) and isinstance(fields.get("command"), list)):
        return None
    numbers = {name: fields.get(name) for name in _BITS}
    known = ((number, _BITS[name]) for name, number in numbers.items() if number is not None)
    if not all(type(number) is int and 0 <= number < 1 << bits for number, bits in known):
        return None
    pose = str(fields["pose"]) if fields.get("pose") else None
    run = Run([str(word) for word in fields["command"]], pose=pose, **numbers)
    match fields.get("cause"):
        case {"code": code, "message": message}:
            return run._replace(cause=Cause(str(code), str(message)))
        case other:
            return None if other else run
