"""Replay launches of real programs. Wanted: 100 in all, and 95% `identical` or `not-repeatable`.

    python -m benchmarks.replay_real_programs [--instrument] [--keep FOLDER] [PROGRAM...]

It needs Debian's clblast-utils, clpeak, hashcat and ffmpeg, and Mako, and takes the first platform's device.
Every checkpoint that the default selection takes is replayed, and a skipped one counts as a miss.
"""

import argparse
import os
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pyanalysis
from benchmarks.running import CLPROF, run
from pyanalysis.trace.checkpoints import Checkpoint, checkpoints

WANTED_SHARE = 0.95
WANTED_LAUNCHES = 100
STATUSES = ("identical", "not-repeatable", "differs", "skipped", "failed")

PYOPENCL = """
import numpy as np, pyopencl as cl, pyopencl.array as array
from pyopencl.algorithm import RadixSort, copy_if
from pyopencl.scan import InclusiveScanKernel

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
random = np.random.default_rng(1)
floats = array.to_device(queue, random.random(1 << 20, np.float32))
integers = array.to_device(queue, random.integers(0, 256, 1 << 18, np.int32))
print(array.sum(floats).get(), array.dot(floats, floats).get(), array.max(integers).get())
print(InclusiveScanKernel(context, np.int32, "a+b", neutral="0")(integers.copy(), queue=queue).get()[-1])
print(copy_if(floats, "ary[i] > 0.5f", queue=queue)[1].get())
sort = RadixSort(context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
print(sort(integers, key_bits=8)[0][0].get()[-1])
"""


def ffmpeg(name: str) -> list[str]:
    device = ["-init_hw_device", "opencl=device:0.0", "-filter_hw_device", "device"]
    video = ["-f", "lavfi", "-i", "testsrc2=size=640x360", "-frames:v", "3"]
    filters = ["-vf", f"format=yuv420p,hwupload,{name},hwdownload,format=yuv420p"]
    return ["ffmpeg", "-nostdin", *device, *video, *filters, "-f", "null", "-"]


PROGRAMS = {
    "xdot": ["clblast_tuner_xdot", "-n", "262144", "-runs", "5"],
    "transpose": ["clblast_tuner_transpose_fast", "-m", "512", "-n", "512", "-runs", "2"],
    "clpeak": ["clpeak", "-p", "0", "-d", "0", "--global-bandwidth", "--compute-sp", "--kernel-latency"],
    "hashcat": [*shlex.split("hashcat -b -m 0 -D 1,2 -d 1 --force"), f"--session=clprof-{os.getpid()}"],
    "ffmpeg-unsharp": ffmpeg("unsharp_opencl"),
    "ffmpeg-avgblur": ffmpeg("avgblur_opencl=3"),
    "pyopencl": [sys.executable, "-c", PYOPENCL],
}


def replayed(name: str, folder: Path, instrument: bool) -> list[Checkpoint]:
    trace = folder / name
    record = [*CLPROF, "record", "--checkpoint", "--overwrite", "-o", str(trace), "--", *PROGRAMS[name]]
    replay = [*CLPROF, "replay", str(trace), "--all", "--counters", "none"]
    for command in (record, replay if instrument else [*replay, "--no-instrument"]):
        run(command, {"PYOPENCL_CTX": "0:0"}, cwd=folder)
    return [one for process in pyanalysis.open(trace).processes for one in checkpoints(process)]


def row(name: str, counts: Counter[str]) -> str:
    return f"| {name} | {counts.total()} | {' | '.join(str(counts[status]) for status in STATUSES)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--instrument", action="store_true", help="run the instrumented passes too")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the traces here")
    args = parser.parse_args()
    if unknown := set(args.programs) - set(PROGRAMS):
        parser.error(f"there is no program {', '.join(unknown)}")
    print(f"| Program | Launches | {' | '.join(STATUSES)} |")
    print(f"|---|{'---:|' * (len(STATUSES) + 1)}", flush=True)
    total: Counter[str] = Counter()
    remarks, devices = [], set()
    for name in args.programs or PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            found = replayed(name, (args.keep or Path(scratch)).absolute(), args.instrument)
            statuses = [(one.kernel.name, one.status(), one.status("accesses")) for one in found]
        counts = Counter(timing.status for _, timing, _ in statuses)
        total += counts
        print(row(name, counts), flush=True)
        devices |= {timing.device for _, timing, _ in statuses if timing.device}
        remarks += [
            f"{name}, {kernel}: {reason}"
            for kernel, timing, accesses in statuses
            if (reason := timing.reason or accesses.reason)
        ]
    share = (total["identical"] + total["not-repeatable"]) / max(total.total(), 1)
    print(row("All", total), "", f"{share:.1%} on {', '.join(sorted(devices))}", *remarks, sep="\n")
    return 0 if share >= WANTED_SHARE and (args.programs or total.total() >= WANTED_LAUNCHES) else 1


if __name__ == "__main__":
    sys.exit(main())
