"""From the choice that a search liked best to one that holds on every checkpoint, or to none."""

import time
from collections.abc import Callable
from dataclasses import replace

from pyanalysis.experiment.gain import MIN_GAIN
from pyanalysis.replay.selection import Candidate
from pyanalysis.text import times
from pyanalysis.tuning import proof, savings
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.proof import Proof, Refuted
from pyanalysis.tuning.rig import Rig
from pyanalysis.tuning.subject import Subject

_MAX_GAIN_BY_PLACEMENT = 1.2
"""A smaller gain may come from where code and memory lie in one process, so it must show in another."""
_MIN_SHARE_TO_TIME = 0.02
_REPEATS = 2
"""Even a large gain of an unsteady launch changes with the scheduler, and with other work on the chip."""


class Prover:
    """Past the deadline it leaves out what only makes a patch smaller. A proof is never cut short."""

    def __init__(self, rig: Rig, confirming_s: float, deadline: float) -> None:
        """`rig` has the checkpoint that was searched on."""
        self._rig, self._confirming_s, self._deadline = rig, confirming_s, deadline
        self.notes: list[str] = []

    def confirmed(self, choice: Choice) -> Proof | None:
        if not choice:
            return None
        found = proof.confirm(self._rig, choice, self._confirming_s)
        if isinstance(found, Proof) and time.monotonic() < self._deadline:
            found = proof.leanest(self._rig, found, self._confirming_s)
        if isinstance(found, Proof) and found.timings[0].speed_up < _MAX_GAIN_BY_PLACEMENT:
            self._rig.bench.worker.stop()
            found = proof.confirm(self._rig, found.choice, self._confirming_s)
        if isinstance(found, Proof):
            return found
        self._note(found)
        return None

    def _note(self, refuted: Refuted) -> None:
        what = f"went wrong: {refuted.check.reason}" if refuted.check else "gained no more than luck could"
        self.notes.append(f"On fresh runs, the best variant {what}.")

    def on_all_checkpoints(
        self, found: Proof, subject: Subject, rig_for: Callable[[Candidate], Rig]
    ) -> Proof | None:
        """Changes that fail on any are dropped, and the rest is proved anew."""
        rigs = [rig_for(one) for one in subject.checkpoints[1:]]
        pairs = zip(rigs, subject.checkpoints[1:], strict=True)
        timed = [rig for rig, one in pairs if one.fraction >= _MIN_SHARE_TO_TIME]
        rigs += [rig_for(one) for one in subject.other_builds if found.choice.splices]
        whole = proof.extend(found, rigs, timed, self._confirming_s / max(len(timed), 1) ** 0.5)
        if isinstance(whole, Refuted):
            kept = proof.part_that_holds(whole.rig, found.choice)
            launch, reason = whole.rig.checkpoint.launch_index, whole.check and whole.check.reason
            self.notes += [
                f"Dropped, since it fails on launch {launch:,} ({reason}): {one.description}."
                for one in found.choice.minus(kept.changes).changes
            ]
            again = self.confirmed(kept)
            return again and self.on_all_checkpoints(again, subject, rig_for)
        if savings.whole_run(subject, whole.timings)[0] < MIN_GAIN:
            gain = times(whole.timings[0].speed_up)
            self.notes.append(f"The best variant gains {gain} here, but not on other launches.")
            return None
        return (
            self._at_its_lowest(whole, subject)
            if any(one.rig.is_unsteady for one in whole.timings)
            else whole
        )

    def _at_its_lowest(self, found: Proof, subject: Subject) -> Proof | None:
        """With the figures of the process in which the whole run gains least."""

        def speed_up(one: Proof) -> float:
            return savings.whole_run(subject, one.timings)[0]

        for _ in range(_REPEATS):
            self._rig.bench.worker.stop()
            if isinstance(again := proof.repeat(found, self._confirming_s / _REPEATS), Refuted):
                self._note(again)
                return None
            if speed_up(again) < MIN_GAIN:
                gain = times(speed_up(found))
                self.notes.append(f"The best variant gained {gain} in one process, and nothing in another.")
                return None
            found = replace(min(found, again, key=speed_up), checks=again.checks)
        return found
