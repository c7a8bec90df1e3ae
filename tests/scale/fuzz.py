"""Damage copies of a trace, and run the verbs that read one under a cap on memory and CPU time.

    python -m tests.scale.fuzz TRACE --seeds 0:1000

A verb must end with a result or with one sentence. A seed damages a given trace the same way every time.
"""

import argparse
import contextlib
import gc
import io
import json
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

from pyanalysis.cli import _main

HEAP_BYTES = 1 << 30
CPU_SECONDS = 20
WALL_SECONDS = 120


def commands(trace, whole, output, with_device):
    yield ["report", trace, "--all"]
    yield ["report", trace, "--format", "json", "--arch", "gfx1030"]
    yield ["report", trace, "--format", "csv"]
    yield ["report", trace, "--format", "html", "-o", f"{output}/report.html"]
    yield ["calls", trace]
    yield ["annotate", trace, "-k", "*"]
    yield ["diff", whole, trace]
    yield ["export", trace, "--format", "perfetto", "-o", f"{output}/timeline.json"]
    yield ["export", trace, "--format", "parquet", "-o", f"{output}/parquet"]
    yield ["extract", trace, "-k", "*", "-o", f"{output}/extract"]
    if with_device:
        yield ["replay", trace, "--all", "--time-limit", "5"]
        yield ["try", trace, "-k", "*", "--options=-DX", "--time-limit", "5"]


def fault_of(words):
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    try:
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
            status = _main.main(words)
        said = stderr.buffer.getvalue().decode()
        if status == 0 and "json" in words:
            json.loads(stdout.buffer.getvalue())
    except Exception:
        return "".join(traceback.format_exc(-3).splitlines(keepends=True)[1:])
    if "Traceback" in said or "out of memory" in said or b"\x1b" in stdout.buffer.getvalue():
        return f"it printed an escape, or said: {said[-600:]}"
    return None if status == 0 or (status in (1, 2) and said.strip()) else f"status {status} with '{said}'"


def run_capped(all_words, log):
    """In a child: note each verb before it runs, so that a crash is known by the last one."""
    resource.setrlimit(resource.RLIMIT_DATA, (HEAP_BYTES, HEAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(WALL_SECONDS)
    warnings.simplefilter("error", RuntimeWarning)
    for words in all_words:
        log.write_text(f"clprof {' '.join(words)}\n")
        if fault := fault_of(words):
            log.write_text(f"clprof {' '.join(words)}\n{fault}")
            return 1
    return 0


def attempt(whole, seed, scratch, with_device):
    """What went wrong, or None."""
    # Only now, since clprof configures Arrow before it is loaded.
    from tests.scale.mutations import damage

    trace, log = scratch / "trace", scratch / "log"
    shutil.copytree(whole, trace)
    rng = random.Random(seed)
    done = damage(trace, rng)
    first, *others = commands(str(trace), str(whole), scratch, with_device)
    chosen = [first, *rng.sample(others, 3)]
    child = os.fork()
    if not child:
        status = 1
        try:
            status = run_capped(chosen, log)
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    ending = f"ended by {signal.Signals(-status).name}\n" if status < 0 else ""
    return f"seed {seed}: {'; '.join(done)}\n{log.read_text()}{ending}" if status else None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--seeds", default="0:100", metavar="FIRST:END")
    parser.add_argument("--with-device", action="store_true", help="also run replay and try")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="keep each trace that shows a fault here")
    args = parser.parse_args()
    seeds, faults = range(*map(int, args.seeds.split(":"))), 0
    with tempfile.TemporaryDirectory() as scratch:
        # This also imports everything once, for all the children.
        for words in commands(str(args.trace), str(args.trace), scratch, with_device=False):
            if fault := fault_of(words):
                sys.exit(f"clprof {words[0]} fails on the undamaged trace: {fault}")
    # Or each child would copy every page that holds an object.
    gc.freeze()
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            if fault := attempt(args.trace, seed, Path(scratch), args.with_device):
                faults += 1
                print(fault, flush=True)
                if args.keep:
                    shutil.move(Path(scratch, "trace"), args.keep / str(seed))
    print(f"{faults} faults in {len(seeds)} damaged traces")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
