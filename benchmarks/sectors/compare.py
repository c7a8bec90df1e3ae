"""Modelled sectors beside an NVIDIA GPU's counters, as a Markdown table, and what the counters cost.

    python benchmarks/sectors/compare.py [TRACE]

Without TRACE it profiles application.py first.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

CLPROF = [sys.executable, "-m", "pyanalysis"]


def profile(trace: Path) -> None:
    application = [sys.executable, Path(__file__).with_name("application.py")]
    environment = {"PYOPENCL_CTX": "NVIDIA:0", **os.environ}
    subprocess.run(
        [*CLPROF, "record", "--checkpoint", "-o", trace, "--", *application], check=True, env=environment
    )
    subprocess.run([*CLPROF, "replay", trace, "--all", "--counters", "basic"], check=True, stdout=sys.stderr)


def rows(trace: Path) -> Iterator[str]:
    report = json.loads(subprocess.check_output([*CLPROF, "report", trace, "--format", "json"]))
    yield f"On {report['kernels'][0]['device']}:\n"
    yield "| Kernel | Model | Hardware | Difference |\n|---|--:|--:|--:|"
    for one in sorted(report["profiles"], key=lambda one: one["checkpoint"]):
        sectors = next((pair for pair in one["comparisons"] if pair["figure"] == "sectors"), None)
        if sectors is None:
            sys.exit(f"{one['kernel']} has no counters, or no model. See `clprof report {trace}`.")
        model, hardware = sectors["model"], sectors["hardware"]
        yield f"| `{one['kernel']}` | {model:,} | {hardware:,} | {model / hardware - 1:+z.2%} |"


def replay_seconds(trace: str, counters: str) -> float:
    command = [*CLPROF, "replay", trace, "-k", "saxpy", "--no-instrument", "--counters", counters]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def costs(trace: Path) -> Iterator[str]:
    """On a copy, since a replay replaces the results before it."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(trace, f"{scratch}/trace")
        sets = ("none", "basic", "full")
        none, *others = (statistics.median(replay_seconds(copy, name) for _ in range(3)) for name in sets)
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
