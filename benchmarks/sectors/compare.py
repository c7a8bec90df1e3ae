"""Modelled sectors beside an NVIDIA GPU's counters, as a Markdown table.

    python benchmarks/sectors/compare.py [TRACE]

Without TRACE it profiles application.py first.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CLPROF = [sys.executable, "-m", "pyanalysis"]


def profile(trace):
    application = [sys.executable, Path(__file__).with_name("application.py")]
    environment = {"PYOPENCL_CTX": "NVIDIA:0", **os.environ}
    subprocess.run(
        [*CLPROF, "record", "--checkpoint", "-o", trace, "--", *application], check=True, env=environment
    )
    subprocess.run([*CLPROF, "replay", trace, "--all", "--counters", "basic"], check=True, stdout=sys.stderr)


def rows(trace):
    report = json.loads(subprocess.check_output([*CLPROF, "report", trace, "--format", "json"]))
    yield f"On {report['kernels'][0]['device']}:\n"
    yield "| Kernel | Model | Hardware | Difference |\n|---|--:|--:|--:|"
    for one in sorted(report["profiles"], key=lambda one: one["checkpoint"]):
        sectors = next((pair for pair in one["comparisons"] if pair["figure"] == "sectors"), None)
        if sectors is None:
            sys.exit(f"{one['kernel']} has no counters, or no model. See `clprof report {trace}`.")
        model, hardware = sectors["model"], sectors["hardware"]
        yield f"| `{one['kernel']}` | {model:,} | {hardware:,} | {model / hardware - 1:+.2%} |"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/trace")
        if not trace.exists():
            profile(trace)
        print("\n".join(rows(trace)))


if __name__ == "__main__":
    main()
