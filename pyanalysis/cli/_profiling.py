"""What `run` and `demo` do once the application has ended. Each step imports its own code."""

import contextlib
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from pyanalysis.cli._output import say
from pyanalysis.cli._recording import only_reported, remember_sources
from pyanalysis.startup import importing

if TYPE_CHECKING:
    from pyanalysis.analysis.analyser import Analyser
    from pyanalysis.trace.checkpoints import Checkpoint
    from pyanalysis.worker.client import Worker

_COSTS_NO_REPLAY = contextlib.suppress(Exception)
"""For all analysis before the replay's end. The report meets the same failure, and tells of it."""


class Profiling:
    def __init__(self, trace: Path) -> None:
        self._trace = trace
        self._unanalysed: list[Checkpoint] = []

    @cached_property
    def _analyser(self) -> "Analyser":
        from pyanalysis.analysis.analyser import Analyser
        from pyanalysis.trace.reader import TraceReader

        return Analyser(TraceReader(self._trace))

    @contextlib.contextmanager
    def replayed(self, *, everything: bool = False, counters: str | None = None) -> Iterator[bool]:
        """Gives whether the replay ran to its end. However it ends, there is still something to report.

        The worker ends during the block, since a GPU's driver takes a fifth of a second to let it go.
        """
        from pyanalysis.replay import load_drivers
        from pyanalysis.worker.client import Worker

        is_whole = False
        with contextlib.ExitStack() as stack:
            with only_reported():
                worker = stack.enter_context(Worker(load_drivers))
                try:
                    is_whole = self._replay(worker, everything, counters)
                finally:
                    worker.interrupt()
            yield is_whole

    def _replay(self, worker: "Worker", everything: bool, counters: str | None) -> bool:
        # The worker loads its modules and drivers while this process loads its own, and the report's.
        if any(self._trace.glob("*/checkpoints*.arrows")):
            worker.start()
        with importing():
            # cffi would import this at its first use.
            import cffi.cparser  # noqa: F401

            from pyanalysis import progress
            from pyanalysis.cli._replaying import settings
            from pyanalysis.replay.session import replay_trace
            from pyanalysis.report import model, text  # noqa: F401
            from pyanalysis.report.summary import full

        # Not sooner: an interrupted import would leave nothing to report with.
        try:
            remember_sources(self._trace)
            trace, wanted = self._analyser.trace, settings(counters=counters)
            if progress.is_shown() and trace.processes:
                with _COSTS_NO_REPLAY:
                    progress.show_result(full.summary_of(self._analyser.overview))
            replay_trace(trace, wanted, None, everything, self._on_ready, worker, self._analyse_ahead)
        except KeyboardInterrupt:
            say(f"replay was interrupted. `clprof replay {shlex.quote(str(self._trace))}` takes it up again.")
            return False
        return True

    def _on_ready(self, checkpoint: "Checkpoint") -> None:
        from pyanalysis.cli._replaying import show_ready

        with _COSTS_NO_REPLAY:
            show_ready(checkpoint, self._analyser.profile)
        self._unanalysed.append(checkpoint)

    def _analyse_ahead(self) -> None:
        """Do what the report will need of the results so far."""
        from pyanalysis.sections.section import Modelling

        with _COSTS_NO_REPLAY:
            _ = self._analyser.overview
            while self._unanalysed:
                self._analyser.profile(self._unanalysed.pop(), Modelling())

    def tune(self, seconds: float) -> None:
        with only_reported():
            try:
                from pyanalysis.cli._tuning import tune_after_run

                tune_after_run(self._analyser, seconds)
            except KeyboardInterrupt:
                command = f"clprof tune {shlex.quote(str(self._trace))}"
                say(f"the experiments were interrupted. `{command}` runs them.")

    def report(self, stream: TextIO, arch: str | None) -> None:
        from pyanalysis.report import model, text

        text.write(model.from_analyser(self._analyser.renewed(), arch), stream)
