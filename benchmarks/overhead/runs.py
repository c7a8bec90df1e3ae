"""Builds host.c and runs it: plainly, under the layer or under the peer."""

import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.running import BenchmarkError, compile_host, run
from pyanalysis import native
from pyanalysis.record import environment


@dataclass(frozen=True)
class Core:
    index: int
    preempts: bool
    """Whether a driver's thread takes the core as soon as it is woken, as it does by default."""


def _confine(core: Core) -> None:
    os.sched_setaffinity(0, {core.index})
    if not core.preempts:
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


@dataclass(frozen=True)
class Tool:
    """What is put around the host. `{}` stands for the folder of its output."""

    prefix: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Bench:
    scratch: Path
    platform: str
    use_cpu_time: bool

    @property
    def host(self) -> Path:
        return self.scratch / "host"

    @property
    def output(self) -> Path:
        return self.scratch / "output"

    def build(self) -> None:
        compile_host(Path(__file__).with_name("host.c"), self.host)

    def layer(self, **options: int) -> Tool:
        injection = environment.injection_variables("auto", os.environ, lambda: self.scratch)
        return Tool(variables=injection | environment.option_variables(self.output, options))

    def idle_layer(self) -> Tool:
        return Tool(variables=environment.injection_variables("icd", os.environ, lambda: self.scratch))

    def _run(self, tool: Tool, words: Sequence[object], core: Core | None) -> list[str]:
        shutil.rmtree(self.output, ignore_errors=True)
        prefix = [word.replace("{}", str(self.output)) for word in tool.prefix]
        variables = {"TEST_PLATFORM": self.platform, **tool.variables}
        confine = None if core is None else partial(_confine, core)
        printed = run([*prefix, self.host, *map(str, words)], variables, preexec_fn=confine)
        if environment.OUTPUT in variables and not any(self.output.glob("*/calls*.arrows")):
            raise BenchmarkError(f"{native.library(native.LAYER)} recorded nothing.")
        return next(line for line in printed.splitlines() if line.startswith("turn ")).split(maxsplit=3)

    def turn_ns(self, tool: Tool, *words: object, core: Core | None = None) -> float:
        return float(self._run(tool, words, core)[2 if self.use_cpu_time else 1])

    def device(self) -> str:
        return self._run(Tool(), ["launches", 1], None)[3]

    def short_run_ms(self, prefix: Sequence[str], to_the_end: bool) -> float:
        """From starting a command until its program has printed its result, or until it has ended."""
        shutil.rmtree(self.output, ignore_errors=True)
        variables = os.environ | {"TEST_PLATFORM": self.platform}
        started = time.perf_counter()
        command = [*prefix, str(self.host), "calls", "1"]
        with subprocess.Popen(
            command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child:
            assert child.stdout
            child.stdout.readline()
            if to_the_end:
                child.communicate()
            return (time.perf_counter() - started) * 1e3
