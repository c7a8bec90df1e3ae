"""A whole trace, opened for reading. Opening runs no code from the trace and needs no device."""

import os
import re
from collections.abc import Iterator

from pyanalysis.errors import TraceError
from pyanalysis.trace.process import Process
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.trace.storage.streams import Problems, TableFolder

_CHECKPOINT_ID = re.compile(r"0|[1-9][0-9]{0,8}")


class TraceReader:
    """A trace's processes and blobs. What cannot be read is left out and listed in `problems`."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = folder.resolve(path)
        self.format_version = folder.format_version(self.path)
        self.blobs = BlobStore(self.path)
        self.problems = Problems()
        self.processes = sorted(self._find_processes(), key=lambda one: (one.rank or 0, one.start_unix_ns))
        if self.problems and not self.processes:
            raise TraceError(
                f"{self.path} is damaged: none of its folders has a readable `process` table. "
                "Copy or record the trace again."
            )

    def __repr__(self) -> str:
        return f"<Trace {self.path}: processes {[process.pid for process in self.processes]}>"

    def _find_processes(self) -> Iterator[Process]:
        for path in sorted(self.path.iterdir()):
            if not path.is_dir() or not any(folder.own(path).glob(f"*{folder.TABLE_SUFFIX}")):
                continue
            try:
                yield Process(path, self.problems)
            except TraceError as error:
                self.problems.add(path, f"{str(error).rstrip('.')}, so that process is left out.")

    def replays(self) -> Iterator[tuple[tuple[int, int], TableFolder]]:
        """Each replay's tables, with its process's index and its checkpoint's id."""
        for index, process in enumerate(self.processes):
            names = (path.name for path in (process.path / folder.REPLAYS).glob("*"))
            for checkpoint_id in sorted(int(name) for name in names if _CHECKPOINT_ID.fullmatch(name)):
                yield (index, checkpoint_id), process.replay(checkpoint_id)
