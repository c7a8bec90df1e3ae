"""What the benchmarks share: running programs, compiling C hosts, taking sizes and times."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

CLPROF = [sys.executable, "-m", "pyanalysis"]

_HOST_HEADERS = Path(__file__).resolve().parents[1] / "tests/support"
_SHOWN_CHARACTERS = 2000


class BenchmarkError(SystemExit):
    """Ends the benchmark with its message and no traceback."""


def run(command: Sequence[str | Path], variables: Mapping[str, str] | None = None, **options: Any) -> str:
    """What `command` prints. `variables` are added to its environment, and `options` go to `subprocess`."""
    environment = os.environ | dict(variables or {})
    done = subprocess.run(command, env=environment, capture_output=True, errors="replace", **options)
    if done.returncode:
        words = shlex.join(map(str, command))
        raise BenchmarkError(f"{words} ended with {done.returncode}:\n{done.stderr[-_SHOWN_CHARACTERS:]}")
    return str(done.stdout)


def compile_host(source: Path, output: Path) -> Path:
    """Builds an OpenCL application, which may include the tests' "host.h". CC and CFLAGS are honoured."""
    flags = ["-O2", "-pthread", f"-I{_HOST_HEADERS}", *shlex.split(os.environ.get("CFLAGS", ""))]
    run([*shlex.split(os.environ.get("CC") or "cc"), *flags, source, "-o", output, "-lOpenCL"])
    return output


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def median_seconds(work: Callable[[], object], runs: int = 5) -> float:
    times_s = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start)
    return statistics.median(times_s)
