"""Files and folders that appear whole or not at all. `clprof record` imports this, so it needs no pyarrow."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""A write fails with these, and names no file."""


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    """An unused hidden name. Whatever has that name when the block ends is removed."""
    draft = path.with_name(f".clprof-{os.urandom(6).hex()}")
    try:
        yield draft
    except OSError as error:
        if error.filename is None and error.errno in _NO_ROOM:
            error.filename = str(path)
        elif isinstance(error.filename, str) and Path(error.filename).is_relative_to(draft):
            error.filename = str(path / Path(error.filename).relative_to(draft))
        raise
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if os.path.isdir(path) and not path.is_symlink():  # noqa: PTH112 (never raises)
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        path.unlink()


@contextmanager
def replacing_file(path: Path, mode: int | None = 0o600) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` unless the block raises. A link is replaced, not followed.

    With no `mode`, the umask decides.
    """
    with _draft_beside(path) as draft:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else mode)
        with os.fdopen(descriptor, "wb") as stream:
            if mode is not None:
                draft.chmod(mode)
            yield stream
        draft.replace(path)


def write_file(path: Path, content: bytes | memoryview, mode: int = 0o600) -> None:
    with replacing_file(path, mode) as stream:
        stream.write(content)


@contextmanager
def replacing_folder(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """A private folder beside `path` that takes its place unless the block raises.

    An empty folder at `path` is filled instead: it may be a mount point, or someone's working folder.
    Without `overwrite`, anything else that is there stays, and an OSError is raised.
    """
    path = path.absolute()
    with _draft_beside(path) as draft, _draft_beside(path) as backup, ExitStack() as undo:
        draft.mkdir(mode=0o700)
        yield draft
        if is_empty_folder(path) and not path.is_symlink():
            for entry in sorted(draft.iterdir()):
                undo.callback(_remove, path / entry.name)
                shutil.move(entry, path)
        else:
            if overwrite and os.path.lexists(path):
                path.rename(backup)
                undo.callback(backup.rename, path)
            draft.rename(path)
        undo.pop_all()


def is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
