"""Where the verbs write: the file that the user names with -o, and remarks on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pyanalysis import atomic
from pyanalysis.errors import ClprofError
from pyanalysis.text import printable


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A failure leaves an earlier file as it was. A pipe or a device is written in place."""
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    try:
        with atomic.replacing_file(
            target, target.stat().st_mode & 0o777 if target.exists() else None
        ) as stream:
            yield stream
    except OSError as error:
        if error.filename not in (None, str(target)):
            raise
        raise ClprofError(f"{path} cannot be written: {error.strerror or error}.") from None


def say(message: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"clprof: {printable(message)}", file=sys.stderr, flush=True)
