"""Tune one kernel within its time: search, prove, and account for it."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pyanalysis import progress
from pyanalysis.device.request import Settings
from pyanalysis.experiment.bench import Bench
from pyanalysis.experiment.check import Tolerance
from pyanalysis.experiment.gain import MIN_ROUNDS_TO_CONFIRM
from pyanalysis.experiment.jobs import connect
from pyanalysis.rebuild.splices import Splice
from pyanalysis.replay.jobs import identify
from pyanalysis.replay.selection import Candidate
from pyanalysis.transform.change import Recorded
from pyanalysis.tuning import account, jobs
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.offers import offers
from pyanalysis.tuning.prover import Prover
from pyanalysis.tuning.result import TunedKernel
from pyanalysis.tuning.rig import Rig
from pyanalysis.tuning.search import Search
from pyanalysis.tuning.space.definition import Space
from pyanalysis.tuning.space.search import SpaceSearch
from pyanalysis.tuning.store import AttemptLog
from pyanalysis.tuning.subject import Subject
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped

_PROOF_SHARES = (0.2, 0.45)
"""The least and the most of a kernel's time that is kept for the proof."""
_VARIANTS_IN_A_PROOF = 4
_CONFIRMING_SHARE = 0.06
_MAX_CONFIRMING_S = 3.0
_MIN_LIMIT_S = 3.0
_LIMIT_FACTOR = 10


@dataclass(frozen=True)
class Plan:
    """What the user asked for."""

    settings: Settings = field(default_factory=Settings)
    tolerance: Tolerance = field(default_factory=Tolerance)
    space: Space | None = None


class Tuner:
    def __init__(self, trace: Path, bench: Bench, subject: Subject, plan: Plan, seconds: float) -> None:
        self._trace, self._bench, self._subject, self._plan = trace, bench, subject, plan
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._confirming_s = min(seconds * _CONFIRMING_SHARE, _MAX_CONFIRMING_S)
        self.connecting_s = 0.0
        """What making the device's context took. It does not count: a GPU's could use up a short search."""
        self._is_same_device = False
        self._notes: list[str] = []
        self._kernel: Splice | None = None
        self._progress = progress.ProgressLine()
        checkpoint = subject.checkpoint
        self._result = TunedKernel(
            checkpoint.kernel.name,
            checkpoint.kernel.id,
            checkpoint.shape.global_size,
            checkpoint.shape.local_size,
            variant=subject.figures.short_variant,
            launch_index=checkpoint.launch_index,
            file_stem=re.sub(r"\W", "_", checkpoint.kernel.name[:150], flags=re.ASCII)
            + f"-{checkpoint.kernel.id}" * bool(subject.namesakes),
        )

    def run(self, recorded: Recorded) -> TunedKernel:
        with progress.step(f"Tuning {self._result.kernel}") as self._progress:
            try:
                return self._tuned(recorded)
            except ReplayFailed as error:
                return replace(
                    self._result, speed_up=None, output=None, notes=(f"It was not tuned: {error}.",)
                )

    def _rig(self, candidate: Candidate) -> Rig:
        """A variant that runs many times as long as the original is not waited for."""
        settings = self._plan.settings
        if self._is_same_device and candidate.application_ns and not settings.time_limit_s:
            limit_s = max(_MIN_LIMIT_S, _LIMIT_FACTOR * candidate.application_ns / 1e9)
            settings = replace(settings, time_limit_s=limit_s)
        rig = Rig(self._bench, candidate, settings, self._plan.tolerance)
        rig.on_progress = self._show
        return rig

    def _show(self, choice: Choice) -> None:
        latest = choice.changes[-1].description if choice else "the original"
        self._progress.describe(f"Tuning {self._result.kernel}: {latest[:50]}")

    def _tuned(self, recorded: Recorded) -> TunedKernel:
        where = self._bench.call(identify, self._plan.settings.device, self._subject.checkpoint.kernel.device)
        self._is_same_device = bool(where.same_device)
        self._result = replace(self._result, device=where.device)
        rig, search = self._rig(self._subject.checkpoints[0]), None
        self.connecting_s = self._bench.call(connect, rig.request)
        self._deadline += self.connecting_s
        with self._bench.within(self._deadline - time.monotonic()):
            search = self._search(rig, recorded)
            search.run()
        if search is None:
            raise ReplaySkipped("its time ran out before the first experiment (see --time)")
        self._progress.describe(f"Confirming {self._result.kernel}")
        rig.on_progress = lambda _: None
        search.prune(self._deadline)
        prover = Prover(rig, self._confirming_s, self._deadline)
        found = prover.confirmed(search.best)
        inexact = [change for _, change in search.inexact.values() if time.monotonic() < self._deadline]
        offered = list(offers(rig, found.choice if found else Choice(), inexact, self._confirming_s))
        found = found and prover.on_all_checkpoints(found, self._subject, self._rig)
        # Where a first look saw a gain that the proof did not, the advice may still be good.
        doubtful = {rule for one in search.best.changes if not found for rule in one.replaces_advice}
        confirmed = {one.description for one in offered}
        unconfirmed = (one for _, one in search.inexact.values() if one.description not in confirmed)
        doubtful |= {rule for one in unconfirmed for rule in one.replaces_advice}
        result = replace(
            self._result,
            speed_up=1.0,
            output=rig.baseline.check.output if rig.is_comparable else "not-repeatable",
            original_ns=rig.baseline.device_ns,
            offers=tuple(sorted(offered, key=lambda one: -one.speed_up)),
            tried=tuple(search.attempts),
            is_exhausted=search.is_exhausted,
            notes=(*self._notes, *prover.notes),
            settled_advice=tuple(sorted(search.settled - doubtful)),
        )
        return account.with_proof(result, self._subject, found, self._kernel) if found else result

    def _search(self, rig: Rig, recorded: Recorded) -> Search | SpaceSearch:
        baseline = rig.baseline
        self._bench.connect_builders(rig.request)
        if baseline.status == "differs" and not rig.is_comparable:
            raise ReplaySkipped(
                f"the original does not give the application's output here: {baseline.check.reason}"
            )
        if baseline.device_ns is None:
            raise ReplaySkipped("the device gives no valid times")
        passes = MIN_ROUNDS_TO_CONFIRM * (_VARIANTS_IN_A_PROOF + len(self._subject.checkpoints) - 1)
        least, most = (share * self._seconds for share in _PROOF_SHARES)
        deadline = self._deadline - min(max(passes * baseline.pass_s, least), most)
        weakness = _weakness(rig)
        if baseline.status != "identical" and rig.is_comparable:
            self._notes.append(
                "Even the original's output matches the application's only within the tolerance."
            )
        if self._plan.space:
            if weakness:
                raise ReplaySkipped(f"{weakness}, so no variant can be proved")
            self._notes += _unchecked(recorded, self._bench.call(jobs.writes_varied_values, rig.request))
            log = AttemptLog(self._trace, self._result.kernel_id, self._notes.append)
            return SpaceSearch(rig, self._plan.space, log, self._result.device or "", deadline, self._notes)
        proposals = self._bench.call(jobs.propose, rig.request, recorded)
        self._kernel = proposals.kernel
        if weakness:
            self._notes.append(
                f"{weakness[0].upper()}{weakness[1:]}, so no edit can be proved. "
                "Only other local sizes were tried, and only if the kernel cannot tell them apart."
            )
        else:
            self._notes += _unproposed(recorded, proposals.doubt)
        return Search(rig, [one for one in proposals.changes if one.needs_no_check or not weakness], deadline)


def _weakness(rig: Rig) -> str | None:
    """Why a matching output would prove nothing."""
    if not rig.checkpoint.changes_memory:
        return "each checkpoint leaves its memory as it found it (--launch-skip takes another)"
    if not rig.is_comparable:
        return "its output differs from run to run (--rtol allows for rounding)"
    return None


def _unchecked(recorded: Recorded, is_varied: bool) -> Iterator[str]:
    if not is_varied:
        yield "Its checkpoint writes one value at most to each buffer, which a wrong variant may do too."
    if recorded.has_unchecked_shapes or recorded.unchecked_arguments:
        yield (
            "Some launches had sizes or arguments that no checkpoint has. No variant was checked on those "
            "(--launch-count takes more)."
        )


def _unproposed(recorded: Recorded, doubt: str | None) -> Iterator[str]:
    history = recorded.arguments
    if history.gap:
        yield f"`restrict` and constants were not tried, since its arguments are not known: {history.gap}."
    elif history.overlap:
        first, second = history.overlap
        yield f"Arguments {first} and {second} overlap in a recorded launch, so `restrict` was not tried."
    if doubt:
        yield (
            f"It uses its work-groups, and {doubt}, so no other local size could be proved "
            "(--launch-skip and --launch-count take other checkpoints)."
        )
