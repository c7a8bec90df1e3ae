"""The costly parts of an analysis, kept so that one command computes each of them once."""

from functools import cached_property
from pathlib import Path

from pyanalysis.analysis.profiles import profile_of
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.section import Modelling
from pyanalysis.summary.overview import Overview, overview
from pyanalysis.summary.parallel.local import summarise_all
from pyanalysis.summary.process import ProcessSummary
from pyanalysis.summary.totals import KernelFigures
from pyanalysis.trace.checkpoints import Checkpoint, checkpoints
from pyanalysis.trace.reader import TraceReader


class Analyser:
    """It reads the log once, and a launch's results again whenever they have been replaced."""

    def __init__(self, trace: TraceReader, scheduler: str | None = None) -> None:
        """With `scheduler`, the workers of that Dask cluster read the trace's processes."""
        self.trace, self._scheduler = trace, scheduler
        self._profiles: dict[object, Profile] = {}

    def renewed(self) -> "Analyser":
        """Another, if the log may have grown: a child of the application can outlive it."""
        now = TraceReader(self.trace.path)
        known = [path for path, summary in self._by_process.items() if summary.process.complete]
        return self if known == [one.path for one in now.processes] else Analyser(now, self._scheduler)

    @cached_property
    def summaries(self) -> list[ProcessSummary]:
        return summarise_all(self.trace, self._scheduler)

    @cached_property
    def overview(self) -> Overview:
        return overview(self.trace, self.summaries)

    def profiles(self, modelling: Modelling) -> list[Profile]:
        """One for each checkpoint, in the order of the processes and their launches."""
        return [
            self.profile(one, modelling) for process in self.trace.processes for one in checkpoints(process)
        ]

    def profile(self, checkpoint: Checkpoint, modelling: Modelling) -> Profile:
        """`checkpoint` is one that `trace` gave."""
        key = checkpoint.process.path, checkpoint.id, modelling, _version(checkpoint.replay.path)
        if key not in self._profiles:
            kernel, sizes = self._kernels.get(checkpoint.kernel.id), checkpoint.shape
            shape = kernel.shape(sizes.global_size, sizes.local_size) if kernel else None
            launches = self._by_process[checkpoint.process.path].launches
            application_ns = launches.checkpointed_ns.get(checkpoint.command)
            self._profiles[key] = profile_of(checkpoint, modelling, shape, application_ns)
        return self._profiles[key]

    @cached_property
    def _by_process(self) -> dict[Path, ProcessSummary]:
        return {one.path: summary for one, summary in zip(self.trace.processes, self.summaries, strict=True)}

    @cached_property
    def _kernels(self) -> dict[str, KernelFigures]:
        return {kernel.id: kernel for kernel in self.overview.kernels}


def _version(results: Path) -> tuple[int, int] | None:
    """A folder of results is only ever replaced as a whole."""
    try:
        status = results.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
