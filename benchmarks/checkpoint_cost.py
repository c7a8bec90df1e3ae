"""What checkpoints cost, and how soon `clprof try` answers.

    python -m benchmarks.checkpoint_cost [snapshot] [memory] [try]

Wanted: a snapshot of 256 MiB costs at most twice a plain read of it to a file; a buffer of 2 GiB needs no
copy in the heap; and `try` on the demo, with a source that the driver has never compiled, answers within 3 s.
TEST_PLATFORM and PYOPENCL_CTX choose the device.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from statistics import median

import numpy as np

import pyanalysis
from benchmarks.running import CLPROF, BenchmarkError, compile_host, run
from pyanalysis import demo
from pyanalysis.trace.checkpoints import checkpoints
from pyanalysis.trace.schema.checkpoint import CHECKPOINT_ENDS

HOST_SOURCE = Path(__file__).with_suffix(".c")
MEBIBYTES = 256
WARM_MEBIBYTES = 8 * MEBIBYTES
LARGE_MEBIBYTES = 2048
SELECTION = ("--checkpoint", "-k", "touch", "--launch-skip", "1", "--launch-count", "1")
SNAPSHOTS = 2
REPEATS = 5
WANTED_RATIO = 2.0
WANTED_TRY_S = 3.0


def touch_free_memory() -> None:
    """A virtual machine hands free pages back to its host, and their next use costs several times as much.

    Without this, each plain read would get the pages that the recording before it has just freed.
    """
    np.ones(WARM_MEBIBYTES << 20, np.uint8)


def snapshot(scratch: Path) -> bool:
    """The application's `clFinish` returns once both snapshots are on disk, so its clock sees it all."""
    host = compile_host(HOST_SOURCE, scratch / "host")
    trace, plain_file = scratch / "trace", scratch / "plain"
    snapshots_s, reads_s = [], []
    for _ in range(REPEATS):
        plain_file.unlink(missing_ok=True)
        shutil.rmtree(trace, ignore_errors=True)
        touch_free_memory()
        launch_s, read_s = map(float, run([host, str(MEBIBYTES), plain_file]).split())
        touch_free_memory()
        total_s = float(run([*CLPROF, "record", "-o", trace, *SELECTION, "--", host, str(MEBIBYTES)]))
        (checkpoint,) = checkpoints(pyanalysis.open(trace).processes[0])
        stored_bytes = sum(end["stored_bytes"] for end in checkpoint.process.rows(CHECKPOINT_ENDS))
        if stored_bytes != SNAPSHOTS * MEBIBYTES << 20:
            raise BenchmarkError(f"the checkpoint was not stored whole: {checkpoint.skipped}")
        snapshots_s.append((total_s - launch_s) / SNAPSHOTS)
        reads_s.append(read_s)
    ratio = median(snapshots_s) / median(reads_s)
    device = checkpoint.kernel.device
    print(f"On {device.name if device else 'an unknown device'}, medians of {REPEATS}:")
    print(
        f"  a snapshot {median(snapshots_s):.3f} s, a plain read {median(reads_s):.3f} s: {ratio:.2f} times"
    )
    return ratio <= WANTED_RATIO


def peak_mebibytes(*command: str | Path) -> float:
    """The resident memory of the largest process that the command runs."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def memory(scratch: Path) -> bool:
    """On a CPU the device's memory is the host's, so the two copies there are allowed for."""
    host, trace = [str(compile_host(HOST_SOURCE, scratch / "host")), str(LARGE_MEBIBYTES)], scratch / "large"
    # The first run may compile, which takes memory of its own.
    alone = min(peak_mebibytes(*host) for _ in range(2))
    recording = peak_mebibytes(*CLPROF, "record", "-o", trace, *SELECTION, "--", *host)
    replaying = peak_mebibytes(*CLPROF, "replay", trace, "--no-instrument", "--counters", "none")
    (checkpoint,) = checkpoints(pyanalysis.open(trace).processes[0])
    on_device = LARGE_MEBIBYTES if checkpoint.kernel.device and checkpoint.kernel.device.is_cpu else 0
    extra = recording - alone - SNAPSHOTS * on_device, replaying - on_device
    print(f"A buffer of {LARGE_MEBIBYTES:,} MiB replays {checkpoint.status().status}. Beyond the device,")
    print(f"  recording added {extra[0]:.0f} MiB to the application, and replay took {extra[1]:.0f} MiB")
    return checkpoint.status().status == "identical" and max(extra) < LARGE_MEBIBYTES / 2


def try_demo(scratch: Path) -> bool:
    trace, edited = scratch / "demo", scratch / "edited.cl"
    run([*CLPROF, "run", "--tune-time", "0", "-o", trace, "--", *demo.COMMAND])
    fixed = demo.KERNELS.read_text().replace("x * side + y", "y * side + x")
    times_s = []
    for _ in range(REPEATS):
        # A new name in the preprocessed source gets past the driver's cache.
        edited.write_text(fixed.replace("pixel", f"pixel_{uuid.uuid4().hex}"))
        start = time.perf_counter()
        run([*CLPROF, "try", trace, "-k", "blend_slow", "--source", edited])
        times_s.append(time.perf_counter() - start)
    print(f"`try` on the demo: median {median(times_s):.2f} s, from {min(times_s):.2f} to {max(times_s):.2f}")
    return median(times_s) <= WANTED_TRY_S


def main() -> int:
    parts = {"snapshot": snapshot, "memory": memory, "try": try_demo}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        met = [parts[name](Path(scratch)) for name in sys.argv[1:] or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
