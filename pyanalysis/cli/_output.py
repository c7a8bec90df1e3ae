"""Where the verbs write: stdout, the file that the user names with -o, and remarks on stderr."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from pyanalysis import atomic
from pyanalysis.errors import ClprofError
from pyanalysis.text import printable


class _StandardStream(io.FileIO):
    def __init__(self, descriptor: int, label: str, ignored: tuple[type[OSError], ...]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._label, self._ignored = label, ignored

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            # Python flushes it again at exit, and would report the failure there too.
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            if isinstance(error, self._ignored):
                return super().write(content)
            error.filename = self._label
            raise


def take_streams(*, outlives_reader: bool) -> None:
    """Make stdout write every byte or fail, which it does not under PYTHONUNBUFFERED, and take any character.

    With `outlives_reader`, what goes to a closed pipe is dropped, so that the verb still reaches its status.
    So is whatever stderr cannot take.
    """
    if (old := sys.__stdout__) is not None and sys.stdout is old:
        sys.stdout = _wrapped(old, "stdout", (BrokenPipeError,) if outlives_reader else ())
    if (old := sys.__stderr__) is not None and sys.stderr is old:
        sys.stderr = _wrapped(old, "stderr", (OSError,))


def _wrapped(old: io.TextIOWrapper, label: str, ignored: tuple[type[OSError], ...]) -> io.TextIOWrapper:
    return io.TextIOWrapper(
        io.BufferedWriter(_StandardStream(old.fileno(), label, ignored)),
        old.encoding,
        "backslashreplace" if old.errors == "strict" or old.encoding == "ascii" else old.errors,
        line_buffering=bool(old.line_buffering or old.write_through),
    )


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A failure leaves an earlier file as it was. A pipe or a device is written in place."""
    target = path.resolve()
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as stream:
                yield stream
            return
        with atomic.replacing_file(
            target, target.stat().st_mode & 0o777 if target.exists() else None
        ) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.filename not in (None, str(target)):
            raise
        raise ClprofError(f"{path} cannot be written: {error.strerror or error}.") from None


def say(message: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"clprof: {printable(message)}", file=sys.stderr, flush=True)
