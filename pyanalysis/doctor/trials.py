"""Try each injection method under each loader, and recording and replay on each device."""

import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyanalysis.demo import FROM_SOURCE
from pyanalysis.device.request import Settings
from pyanalysis.errors import ClprofError
from pyanalysis.record import environment, loaders, probe, watch
from pyanalysis.record.child import describe_end
from pyanalysis.replay.session import replay_trace
from pyanalysis.summary.kernel_times import kernel_times
from pyanalysis.summary.launch_scan import scan_launches
from pyanalysis.tables import Trace
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.results import ACCESSES, TIMING

_HOST = (sys.executable, "-P", "-m", "pyanalysis.doctor.host")
_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class FoundDevice:
    key: str
    name: str
    platform: str
    counters: str


def find_loaders(variables: Mapping[str, str]) -> dict[Path, Mapping[str, str]]:
    """The system's loaders and pyopencl's own, each with the environment under which programs use it."""
    found = dict.fromkeys((loader.path for loader in loaders.installed(variables)), variables)
    spec = importlib.util.find_spec("pyopencl")
    if spec and spec.origin:
        home = Path(spec.origin).parent
        found |= {path: {**variables, "PYOPENCL_HOME": str(home)} for path in home.glob(".libs/libOpenCL*")}
    return found


@contextmanager
def _layered(
    method: str, variables: Mapping[str, str], **options: bool
) -> Iterator[tuple[Path, dict[str, str]]]:
    """A trace's path, and the environment that records into it."""
    with tempfile.TemporaryDirectory(prefix="clprof-") as scratch:
        trace = Path(scratch, "trace")
        added = environment.injection_variables(method, variables, lambda: Path(scratch))
        yield trace, {**variables, **added, **environment.option_variables(trace, options)}


def injection_works(
    method: str, loader: Path, variables: Mapping[str, str], platforms: list[probe.Platform]
) -> bool:
    """Whether the loader's calls are recorded, while it offers the same `platforms` as without clprof."""
    with _layered(method, variables) as (trace, layered):
        if probe.platforms(str(loader), layered) != platforms or not watch.has_process(trace):
            return False
        return "clGetDeviceIDs" in Trace(trace).calls["function"].to_pylist()


def find_devices(variables: Mapping[str, str]) -> list[FoundDevice]:
    """The devices that replay can reach."""
    if (rows := probe.answer(_HOST, variables)) is None:
        raise ClprofError(
            f"replay cannot look for devices: {_run_host(variables) or 'a small program gave no answer'}. "
            "Check the drivers above, and clprof's packages with `pip check`."
        )
    return [FoundDevice(*fields) for fields in rows]


def try_device(device: FoundDevice, variables: Mapping[str, str]) -> dict[str, str | None]:
    """For each step that could be tried, why it does not work, or None if it does."""
    with _layered("auto", variables, checkpoint=True) as (trace, layered):
        problem = _run_host(layered | FROM_SOURCE, device.key) or (
            None if watch.has_process(trace) else "the layer was not loaded"
        )
        if problem:
            return {"recording": problem}
        times = kernel_times([scan_launches(process) for process in Trace(trace).processes])
        timed = any(time.total_ns for time in times.values())
        timing = None if timed else "its driver gives no believable times"
        return {"recording": None, "timing": timing} | _replay(trace, device)


def _run_host(variables: Mapping[str, str], *words: str) -> str | None:
    try:
        ended = subprocess.run(
            [*_HOST, *words],
            env=variables,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"a small program had not ended after {_TIMEOUT_SECONDS} s"
    if ended.returncode == 0:
        return None
    errors = [line for line in ended.stderr.splitlines() if "error" in line.lower()]
    return f"a small program {describe_end(ended.returncode)}" + (
        f" ({errors[-1].strip()})" if errors else ""
    )


def _replay(trace: Path, device: FoundDevice) -> dict[str, str | None]:
    try:
        replayed = replay_trace(TraceReader(trace), Settings(device=device.key), "trial")
    except ClprofError as error:
        return {"replay": str(error)}
    if not replayed:
        return {"replay": "no checkpoint was taken"}
    timing, accesses = map(replayed[0].checkpoint.status, (TIMING, ACCESSES))
    if timing.status != "identical":
        return {"replay": timing.reason or timing.status}
    lines = None if accesses.status == "identical" else accesses.reason or accesses.status
    others = (one for name, one in replayed[0].statuses.items() if name != ACCESSES)
    failed = {one.name: one.reason or one.status for one in others if one.status == "failed"}
    return {"replay": None, "per line": lines} | failed
