"""Modelled sectors beside an NVIDIA GPU's counters, as a Markdown table, and what the counters cost.

    python -m benchmarks.sectors [TRACE]

Without TRACE it profiles application.py first.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.running import CLPROF, BenchmarkError, median_seconds, run


def profile(trace: Path) -> None:
    application = [sys.executable, str(Path(__file__).with_name("application.py"))]
    device = {"PYOPENCL_CTX": os.environ.get("PYOPENCL_CTX", "NVIDIA:0")}
    run([*CLPROF, "record", "--checkpoint", "-o", trace, "--", *application], device)
    print(run([*CLPROF, "replay", trace, "--all", "--counters", "basic"]), file=sys.stderr)


def rows(trace: Path) -> Iterator[str]:
    report = json.loads(run([*CLPROF, "report", trace, "--format", "json"]))
    yield f"On {report['kernels'][0]['device']}:\n"
    yield "| Kernel | Model | Hardware | Difference |\n|---|--:|--:|--:|"
    for one in sorted(report["profiles"], key=lambda one: one["checkpoint"]):
        sectors = next((pair for pair in one["comparisons"] if pair["figure"] == "sectors"), None)
        if sectors is None:
            raise BenchmarkError(
                f"{one['kernel']} has no counters, or no model. See `clprof report {trace}`."
            )
        model, hardware = sectors["model"], sectors["hardware"]
        yield f"| `{one['kernel']}` | {model:,} | {hardware:,} | {model / hardware - 1:+z.2%} |"


def replay_seconds(trace: str, counters: str) -> float:
    command = [*CLPROF, "replay", trace, "-k", "saxpy", "--no-instrument", "--counters", counters]
    return median_seconds(lambda: run(command), runs=3)


def costs(trace: Path) -> Iterator[str]:
    """On a copy, since a replay replaces the results before it."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(trace, f"{scratch}/trace")
        sets = ("none", "basic", "full")
        none, *others = (replay_seconds(copy, name) for name in sets)
    for name, seconds in zip(sets[1:], others, strict=True):
        yield f"--counters {name} adds {seconds - none:.2f} s to a replay of {none:.2f} s."


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/trace")
        if not trace.exists():
            profile(trace)
        print(*rows(trace), "", sep="\n", flush=True)
        print(*costs(trace), sep="\n")


if __name__ == "__main__":
    main()
