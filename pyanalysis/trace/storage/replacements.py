"""What `--replace` was asked to do. The layer's notes refer to these by number, from 1."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pyanalysis import atomic
from pyanalysis.trace.storage import checked_json, folder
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
    """The files with the new texts."""
    kernel: str | None = None
    """None for every kernel of the program."""
    recorded_kernel: str | None = None
    """A kernel that the original has."""
    options: str | None = None
    """The options that are added."""
    assumptions: Assumptions = field(default_factory=Assumptions)


def _path(trace: Path) -> Path:
    return trace / folder.REPLACE / "asked.json"


def write(trace: Path, asked: Sequence[Asked]) -> None:
    atomic.write_file(_path(trace), checked_json.encode({"asked": list(map(asdict, asked))}, indent=1))


def read(trace: Path, complain: Callable[[Path, str], None] | None = None) -> tuple[Asked, ...]:
    if not (trace / folder.REPLACE).exists():
        return ()
    path = _path(trace)
    try:
        folder.own(path.parent)
        stored = checked_json.decode(folder.own(path).read_bytes())
        # The list also stands alone, with no checksum.
        listed = stored.get("asked") if isinstance(stored, dict) else stored
        asked: tuple[Asked, ...] = typed(tuple[Asked, ...], listed)
    except (OSError, *DAMAGE):
        if complain:
            complain(path, f"{path} is damaged, so what --replace changed in this run is not known.")
        return ()
    return asked
