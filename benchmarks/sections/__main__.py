"""What each section's pass adds to `clprof replay`, for each kernel.

Wanted: for a launch under 10 ms, the sections that measure compiled code add at most 2 s together.
A first round fills the drivers' caches, so compile time is left out. Each round has a new worker, and runs
the passes as `replay --sections` does. The traces are not changed.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.running import CLPROF, run
from pyanalysis import text
from pyanalysis.device.request import Settings
from pyanalysis.errors import ClprofError
from pyanalysis.progress import track
from pyanalysis.replay import jobs, load, passes, selection, session
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.samples.tables import MACHINE_CODE, SAMPLES
from pyanalysis.sections.section import Collected
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.results import TIMING
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import ReplayFailed

LIMITED_SECTIONS = ("compiled", "samples")
LIMIT_S = 2.0
SHORT_NS = 10_000_000


@dataclass
class Row:
    candidate: selection.Candidate
    device: str = ""
    times_s: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    cpu_times_s: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """The worker's, over all its threads. Other work on the machine does not add to them."""
    results: dict[str, Collected] = field(default_factory=dict)

    def seconds(self, section: str) -> float:
        return statistics.median(self.times_s[section][1:] or [0.0])

    def cpu_seconds(self, section: str) -> float:
        return statistics.median(self.cpu_times_s[section][1:] or [0.0])

    @property
    def device_ns(self) -> float | None:
        times_ns = [
            one.device_ns for one in self.results[TIMING].runs if one.kind == "plain" and one.device_ns
        ]
        return statistics.median(times_ns) if times_ns else None

    @property
    def located_fraction(self) -> float | None:
        tables = self.results.get("samples", Collected()).tables
        if SAMPLES not in tables:
            return None
        located = {row["address"] for row in tables[MACHINE_CODE].to_pylist() if row["line"]}
        rows = tables[SAMPLES].to_pylist()
        total = sum(row["count"] for row in rows)
        return sum(row["count"] for row in rows if row["address"] in located) / total if total else None


def _measure(worker: Worker, row: Row, settings: Settings) -> None:
    request = session.request_for(row.candidate, settings)
    try:
        where = worker.call(jobs.identify, settings.device, row.candidate.checkpoint.kernel.device)
        row.device = f"{worker.call(jobs.prepare, request, where).device}"
    except ReplayFailed as error:
        row.results = {TIMING: Collected(status=error.status, reason=str(error))}
        return
    for section in passes.chosen_sections(settings, [TIMING]):
        cpu_start, start = worker.call(time.process_time), time.perf_counter()
        row.results[section.name] = passes.run_pass(worker, request, section)
        row.times_s[section.name].append(time.perf_counter() - start)
        row.cpu_times_s[section.name].append(max(worker.call(time.process_time) - cpu_start, 0))


def _print(rows: Sequence[Row], sections: Sequence[str]) -> None:
    print(f"| Kernel | Launch | {' | '.join(sections)} | Samples on a line |")
    print(f"|---|{'---:|' * (len(sections) + 2)}")
    for row in rows:
        cells = [
            text.printable(row.candidate.checkpoint.kernel.name),
            text.duration(row.device_ns) if row.device_ns else text.UNKNOWN,
            *(f"{row.seconds(name):.2f} s" for name in sections),
            text.share(row.located_fraction, 1),
        ]
        print(f"| {' | '.join(cells)} |")
    print()
    reasons = (
        f"{name}: {one.status}: {one.reason}"
        for row in rows
        for name, one in row.results.items()
        if one.reason
    )
    for reason in dict.fromkeys(reasons):
        print(text.printable(reason))
    print(f"On {', '.join(sorted({row.device for row in rows} - {''})) or 'no device'}")
    if shares := [share for row in rows if (share := row.located_fraction) is not None]:
        print(f"Samples on a line: a median of {statistics.median(shares):.0%}, of {len(shares)} sampled")


def _own_trace(folder: Path) -> Path:
    application = Path(__file__).with_name("application.py")
    run([*CLPROF, "record", "--checkpoint", "-o", folder / "trace", "--", sys.executable, application])
    return folder / "trace"


def _rows(traces: Sequence[Path], settings: Settings, rounds: int) -> list[Row]:
    rows = [Row(one) for path in traces for one in selection.hottest(selection.candidates(TraceReader(path)))]
    for _ in range(1 + rounds):
        with Worker(load) as worker:
            for row in track(rows, "Replaying"):
                _measure(worker, row, settings)
    return rows


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sections", description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, metavar="TRACE", help="(default: four small kernels)")
    parser.add_argument("--sections", metavar="NAME,...", default=",".join(BY_NAME), help="(default: all)")
    parser.add_argument("--device", help="as for `clprof replay`")
    parser.add_argument("--rounds", metavar="N", type=int, default=3, help="(default: 3)")
    args = parser.parse_args(words)
    settings = Settings(args.device, sections=tuple(args.sections.split(",")))
    if unknown := set(settings.sections or ()) - set(BY_NAME):
        parser.error(f"there is no section {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(prefix="clprof-bench-") as scratch:
        try:
            rows = _rows(args.traces or [_own_trace(Path(scratch))], settings, max(args.rounds, 1))
        except ClprofError as error:
            sys.exit(str(error))
        names = [one.name for one in passes.chosen_sections(settings, [TIMING])]
        _print(rows, names)
    limited = [name for name in names if name in LIMITED_SECTIONS]
    short = [row for row in rows if row.device_ns and row.device_ns < SHORT_NS]
    costs_s = [sum(map(row.seconds, limited)) for row in short]
    cpu_costs_s = [sum(map(row.cpu_seconds, limited)) for row in short]
    if limited and costs_s:
        print(
            f"{' and '.join(limited)}, for {text.count(len(costs_s), 'launch')} under 10 ms: "
            f"a median of {statistics.median(costs_s):.2f} s, and at most {max(costs_s):.2f} s "
            f"(wanted: {LIMIT_S:g} s); in processor time, {statistics.median(cpu_costs_s):.2f} s "
            f"and {max(cpu_costs_s):.2f} s"
        )
    return int(max(costs_s, default=0) > LIMIT_S)


if __name__ == "__main__":
    sys.exit(main())
