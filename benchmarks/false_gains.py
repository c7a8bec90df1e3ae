"""Give `tune`'s proof the original as its own variant. Wanted: at most 1 gain claimed in 100 trials.

    python -m benchmarks.false_gains TRACE [-k GLOB] [--trials N] [--load PROCESSES]

Each trial is another build of the same source. Other processes spin in bursts meanwhile.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack

from pyanalysis.device.request import Settings
from pyanalysis.experiment.bench import Bench
from pyanalysis.experiment.check import Tolerance
from pyanalysis.replay import load, selection
from pyanalysis.trace.reader import TraceReader
from pyanalysis.transform.change import Change
from pyanalysis.tuning import proof
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.rig import Rig
from pyanalysis.worker.client import Worker

CONFIRMING_S = (0, 0.3, 1)
"""The trials take these in turn, from the fewest rounds that a proof ever has."""
BURSTS = """
import random, time
while True:
    end = time.monotonic() + random.expovariate(30)
    while time.monotonic() < end: pass
    time.sleep(random.expovariate(30))
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace")
    parser.add_argument("-k", "--kernel", metavar="GLOB")
    parser.add_argument("--trials", type=int, default=100, metavar="N")
    parser.add_argument("--load", type=int, default=len(os.sched_getaffinity(0)), metavar="PROCESSES")
    args = parser.parse_args()
    candidate = selection.hottest(selection.candidates(TraceReader(args.trace), args.kernel))[0]
    claims = 0
    with ExitStack() as stack:
        for _ in range(args.load):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", BURSTS])).kill)
        rig = Rig(Bench(stack.enter_context(Worker(load))), candidate, Settings(), Tolerance())
        for trial in range(args.trials):
            same = Change("same", "Build it again", "", "same", options=f"-DCLPROF_TRIAL={trial}")
            found = proof.confirm(rig, Choice((same,)), CONFIRMING_S[trial % len(CONFIRMING_S)])
            if isinstance(found, proof.Refuted) and found.check:
                sys.exit(f"The original went wrong: {found.check.reason}")
            claims += isinstance(found, proof.Proof)
    print(f"{claims} gains claimed in {args.trials} trials of {candidate.checkpoint.kernel.name}")
    return 0 if claims <= max(args.trials // 100, 1) else 1


if __name__ == "__main__":
    sys.exit(main())
