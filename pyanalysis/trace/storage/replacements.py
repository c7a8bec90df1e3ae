"""What `--replace` was asked to do. The layer's notes refer to these by number, from 1."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pyanalysis import atomic
from pyanalysis.trace.storage import folder
from pyanalysis.typed_json import DAMAGE, typed


@dataclass(frozen=True)
class Assumptions:
    sentences: tuple[str, ...] = ()
    disjoint_arguments: bool = False
    constants: dict[str, str] = field(default_factory=dict)
    """The bytes of each argument that became a constant, in hexadecimal, by its index."""


@dataclass(frozen=True)
class Asked:
    folder: str
    """As the user named it."""
    files: tuple[str, ...]
    """Those with the new texts."""
    kernel: str | None = None
    """None for every kernel of the program."""
    recorded_kernel: str | None = None
    """A kernel that the original has."""
    options: str | None = None
    """Those that are added."""
    assumptions: Assumptions = field(default_factory=Assumptions)


def _path(trace: Path) -> Path:
    return trace / folder.REPLACE / "asked.json"


def write(trace: Path, asked: Sequence[Asked]) -> None:
    atomic.write_file(_path(trace), json.dumps(list(map(asdict, asked)), indent=1).encode() + b"\n")


def read(trace: Path, complain: Callable[[Path, str], None] | None = None) -> tuple[Asked, ...]:
    if not (trace / folder.REPLACE).exists():
        return ()
    path = _path(trace)
    try:
        folder.own(path.parent)
        asked: tuple[Asked, ...] = typed(tuple[Asked, ...], json.loads(folder.own(path).read_bytes()))
    except (OSError, *DAMAGE):
        if complain:
            complain(path, f"{path} is damaged, so what --replace changed in this run is not known.")
        return ()
    return asked
