"""Builds host.c and runs it: plainly, under the layer or under the peer."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pyanalysis import native
from pyanalysis.record import environment

_ROOT = Path(__file__).resolve().parents[2]
CLPROF = [sys.executable, "-m", "pyanalysis"]


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Core:
    index: int
    preempts: bool
    """Whether a driver's thread takes the core as soon as it is woken, as it does by default."""


def _confine(core: Core) -> None:
    os.sched_setaffinity(0, {core.index})
    if not core.preempts:
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def run(
    command: Sequence[str | Path], variables: Mapping[str, str] | None = None, core: Core | None = None
) -> str:
    done = subprocess.run(
        command,
        env=os.environ | dict(variables or {}),
        preexec_fn=None if core is None else partial(_confine, core),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise BenchmarkError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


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
        source = Path(__file__).with_name("host.c")
        flags = ["-O2", "-pthread", f"-I{_ROOT / 'tests/support'}", *os.environ.get("CFLAGS", "").split()]
        run([os.environ.get("CC", "cc"), *flags, source, "-o", self.host, "-lOpenCL"])

    def layer(self, **options: int) -> Tool:
        way_in = environment.way_in_variables("auto", os.environ, lambda: self.scratch)
        return Tool(variables=way_in | environment.option_variables(self.output, options))

    def idle_layer(self) -> Tool:
        return Tool(variables=environment.way_in_variables("icd", os.environ, lambda: self.scratch))

    def _run(self, tool: Tool, words: Sequence[object], core: Core | None) -> list[str]:
        shutil.rmtree(self.output, ignore_errors=True)
        prefix = [word.replace("{}", str(self.output)) for word in tool.prefix]
        variables = {"TEST_PLATFORM": self.platform, **tool.variables}
        printed = run([*prefix, self.host, *map(str, words)], variables, core)
        if environment.OUTPUT in variables and not any(self.output.glob("*/calls*.arrows")):
            raise BenchmarkError(f"{native.layer_library()} recorded nothing.")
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
