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


class _Stdout(io.FileIO):
    def __init__(self, descriptor: int, *, outlives_reader: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._outlives_reader = outlives_reader

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            # Python flushes stdout again at exit, and would report the failure there too.
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            if self._outlives_reader and isinstance(error, BrokenPipeError):
                return super().write(content)
            error.filename = "stdout"
            raise


def take_stdout(*, outlives_reader: bool) -> None:
    """Make it write every byte or fail, which it does not under PYTHONUNBUFFERED, and take any character.

    With `outlives_reader`, what goes to a closed pipe is dropped, so that the verb still reaches its status.
    """
    if (old := sys.__stdout__) is not None and sys.stdout is old:
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(_Stdout(old.fileno(), outlives_reader=outlives_reader)),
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
