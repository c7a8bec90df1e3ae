"""Profile faulty programs and their fixed twins, on the device that PYOPENCL_CTX chooses.

    python -m benchmarks.pairs [-k GLOB] [--tune-time SECONDS] [--jobs N] [--keep DIR]

Wanted: where the fix gains 1.5 times, the first finding names the fault in 90% of the pairs, and no fixed
twin gets a finding for it. A kernel's gain is that of its median launch, a host's that of its best run.

With --jobs the kernels are cut into shards. These count their accesses and tune at once, which is most of the
work. They take turns to be timed and sampled, since a GPU's counters serve one process.
"""

import argparse
import fnmatch
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pyopencl as cl

import pyanalysis
from benchmarks.pairs import hosts, kernels
from benchmarks.running import CLPROF, run
from pyanalysis.findings.ranking import is_notable
from pyanalysis.profile.finding import Finding
from pyanalysis.sections import BY_NAME

_CLEAR_GAIN = 1.5
_WANTED = 0.9
_NOTABLE = 0.01
_HOST_TURNS = 3
_UNTIMED = ("accesses", "compiled")


@dataclass(frozen=True)
class Result:
    name: str
    causes: tuple[str, ...]
    gain: float
    faulty_ns: float
    """What the savings are a part of."""
    faulty: Sequence[Finding]
    fixed: Sequence[Finding]

    @property
    def is_named(self) -> bool:
        return bool(self.faulty) and self.faulty[0].id in self.causes

    @property
    def is_undone(self) -> bool:
        return self.gain >= _CLEAR_GAIN and any(one.id in self.causes for one in self.fixed)

    @property
    def error(self) -> float | None:
        """Of the first finding's estimate, as a share of what the fix saves."""
        first = self.faulty[0] if self.is_named and self.gain >= _CLEAR_GAIN else None
        if not (first and first.estimated_saving_ns) or first.speed_up:
            return None
        return abs(first.estimated_saving_ns / (self.faulty_ns * (1 - 1 / self.gain)) - 1)

    def __str__(self) -> str:
        first = self.faulty[0].id + "*" * bool(self.faulty[0].speed_up) if self.faulty else "-"
        verdict = "" if self.gain < _CLEAR_GAIN else "named" if self.is_named else "MISSED"
        error = "" if self.error is None else f"{self.error:.0%}"
        twin = ", ".join(dict.fromkeys(one.id for one in self.fixed)) + " UNDONE" * self.is_undone
        return f"{self.name:16}{self.gain:7.2f}  {first:22}{verdict:7}{error:>6}  {twin}"


def _time(trace: Path, names: Sequence[str]) -> None:
    if not trace.exists():
        application = [sys.executable, kernels.__file__, *names]
        run(
            [*CLPROF, "record", "--checkpoint", "--checkpoint-budget", "16G", "-o", trace, "--", *application]
        )
        timed = (name for name in BY_NAME if name not in _UNTIMED)
        run([*CLPROF, "replay", trace, "--all", "--sections", ",".join(timed)])


def _count(trace: Path) -> None:
    if not any(one.lines for one in pyanalysis.analyse(trace).profiles):
        run([*CLPROF, "replay", trace, "--all", "--sections", ",".join(_UNTIMED)])


def _tune(trace: Path, names: Sequence[str], seconds: float) -> None:
    for name in (f"{name}_{side}" for name in names for side in kernels.SIDES):
        # It exits with 1 for a kernel that it cannot tune, which then keeps its estimates.
        subprocess.run([*CLPROF, "tune", trace, "-k", name, "--time", str(seconds)], capture_output=True)


def _kernel_results(trace: Path, names: Sequence[str]) -> Iterator[Result]:
    """A shard's kernels share one process. Each is judged as if it were the only one."""
    report = pyanalysis.analyse(trace)
    by_name = {one.name: one for one in report.kernels}
    for name in names:
        twins = [by_name[f"{name}_{side}"] for side in kernels.SIDES]
        totals_ns = [one.shapes[0].steady_ns or 0 for one in twins]
        faulty, fixed = (
            [
                one
                for one in report.findings
                if one.kernel_id == kernel.id and one.origin != "application" and not one.is_modelled
                if one.is_error or one.worth_ns >= _NOTABLE * total_ns
            ]
            for kernel, total_ns in zip(twins, totals_ns, strict=True)
        )
        before_ns, after_ns = (one.percentiles.median_ns if one.percentiles else 1 for one in twins)
        yield Result(name, kernels.PAIRS[name].causes, before_ns / after_ns, totals_ns[0], faulty, fixed)


def _host_result(name: str, folder: Path) -> Result:
    commands, found = [[sys.executable, hosts.__file__, name, side] for side in kernels.SIDES], []
    for side, command in zip(kernels.SIDES, commands, strict=True):
        if not (trace := folder / f"{name}-{side}").exists():
            run([*CLPROF, "run", "--tune-time", "0", "-o", trace, "--", *command])
        report = pyanalysis.analyse(trace)
        found.append([one for one in report.findings if is_notable(one, report) and not one.is_modelled])
    turns = [[float(run(command)) for command in commands] for _ in range(_HOST_TURNS)]
    seconds = [min(same) for same in zip(*turns, strict=True)]
    return Result(name, hosts.PAIRS[name][1], seconds[0] / seconds[1], seconds[0] * 1e9, *found)


def _results(chosen: Sequence[str], folder: Path, tune_s: float, jobs: int) -> Iterator[Result]:
    of_kernels = [name for name in chosen if name in kernels.PAIRS]
    parts = filter(None, (of_kernels[index::jobs] for index in range(jobs)))
    shards = {folder / f"{names[0]}-to-{names[-1]}-{len(names)}": names for names in parts}
    for trace, names in shards.items():
        _time(trace, names)
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(_count, shards))
        if tune_s:
            list(pool.map(lambda trace: _tune(trace, shards[trace], tune_s), shards))
    for trace, names in shards.items():
        yield from _kernel_results(trace, names)
    yield from (_host_result(name, folder) for name in chosen if name in hosts.PAIRS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-k", metavar="GLOB", default="*", help="only these pairs, or `kernels`, or `hosts`")
    parser.add_argument("--tune-time", type=float, default=0, metavar="SECONDS", help="for each kernel")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the traces, and use those it has")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="shards to work on at once")
    args = parser.parse_args()
    kinds = {"kernels": list(kernels.PAIRS), "hosts": list(hosts.PAIRS)}
    chosen = kinds.get(args.k) or fnmatch.filter([*kernels.PAIRS, *hosts.PAIRS], args.k)
    if args.jobs < 1 or not chosen:
        parser.error("it needs at least one job, and a pattern that matches a pair")
    print(f"On {cl.create_some_context(interactive=False).devices[0].name}")
    print(f"{'Pair':16}{'Gain':>7}  {'First (* tried)':29}{'Error':>6}  Findings of the fixed twin")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for result in _results(chosen, folder, args.tune_time, args.jobs):
            results.append(result)
            print(result, flush=True)
    clear = [one for one in results if one.gain >= _CLEAR_GAIN]
    named, undone = sum(one.is_named for one in clear), sum(one.is_undone for one in results)
    print(f"Of {len(results)} fixes, {len(clear)} gain {_CLEAR_GAIN} times. The first finding names {named}.")
    print(f"{undone} of their twins get a finding for the fault that was fixed.")
    if errors := [one.error for one in results if one.error is not None]:
        print(f"The median error of {len(errors)} estimated savings is {statistics.median(errors):.0%}.")
    return 0 if named >= _WANTED * len(clear) and not undone else 1


if __name__ == "__main__":
    sys.exit(main())
