"""What a gain in replay saves in the application's whole run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pyanalysis.summary import families
from pyanalysis.summary.totals import ShapeFigures
from pyanalysis.transform.change import Change
from pyanalysis.transform.geometry import Geometry
from pyanalysis.tuning.proof import Proof, Timing
from pyanalysis.tuning.subject import Subject

_MAX_GAIN_BY_SCHEDULER = 2
"""Two threads that wake on one core double a launch's time."""


def _timed_shapes(subject: Subject, timings: Sequence[Timing]) -> Iterator[tuple[ShapeFigures, float, float]]:
    """Each with the original's time for a launch in replay, and the share of it that the variant takes."""
    for shape in subject.figures.shapes:
        geometry = Geometry(shape.global_size, shape.local_size)
        if own := [one for one in timings if one.rig.geometry == geometry]:
            original_ns = sum(one.original_ns for one in own)
            yield (
                shape,
                original_ns / len(own),
                sum(one.original_ns / one.speed_up for one in own) / original_ns,
            )


def family_saving_ns(subject: Subject, changes: Sequence[Change], timings: Sequence[Timing]) -> float:
    """An estimate for the shapes that the timed ones stand for. A work-item saves no more than in replay.

    What other sizes gain depends on the number of work-groups, so it says nothing of another shape.
    """
    if any(one.resizing for one in changes):
        return 0
    timed = {id(one[0]): one for one in _timed_shapes(subject, timings)}
    saving_ns = 0.0
    for part in families.divide(subject.figures.shapes, (one[0] for one in timed.values())):
        _, launch_ns, left = timed[id(part.profiled)]
        for shape in part.shapes[1:]:
            scaled_ns = launch_ns * shape.work_items / part.profiled.work_items * shape.launches
            saving_ns += min(shape.steady_ns or shape.device_ns or 0, scaled_ns) * (1 - left)
    return max(saving_ns, 0)


def whole_run(subject: Subject, timings: Sequence[Timing]) -> tuple[float, float, float]:
    """The speed-up of the shapes that were timed, the time that it saves, and their share of the kernel's.

    A launch saves no more than it did in replay, and no greater a part of its time.
    """
    before_ns = after_ns = saving_ns = 0.0
    for shape, launch_ns, left in _timed_shapes(subject, timings):
        replayed_ns = launch_ns * shape.launches
        shape_ns = shape.device_ns or replayed_ns
        before_ns, after_ns = before_ns + shape_ns, after_ns + shape_ns * left
        saving_ns += min(shape.steady_ns or shape_ns, replayed_ns) * (1 - left)
    if not before_ns:
        return timings[0].speed_up, 0, 0
    return before_ns / after_ns, saving_ns, before_ns / (subject.figures.device_ns or before_ns)


def measured_saving_ns(subject: Subject, proof: Proof) -> float:
    """The part of the whole run's saving that is promised."""
    return max(whole_run(subject, list(_sure_timings(proof)))[1], 0)


def _sure_timings(proof: Proof) -> Iterator[Timing]:
    """Without what other sizes gain in a CPU's short launch, if the scheduler could take all of that away.

    Sizes decide how the work falls on the threads, and the application's own threads compete with those.
    Single changes are timed on the first launch alone, so the sizes are taken to gain alike on the others.
    """
    steps = zip(proof.choice.changes, proof.steps, strict=True)
    by_code = math.prod(gained or 1 for change, gained in steps if not change.resizing)
    for timing in proof.timings:
        rig = timing.rig
        by_sizes = proof.timings[0].speed_up / by_code if by_code > 1 else timing.speed_up
        is_resized = proof.choice.resized(rig.geometry) != rig.geometry
        if rig.is_unsteady and is_resized and timing.speed_up > 1 and 1 < by_sizes < _MAX_GAIN_BY_SCHEDULER:
            yield replace(timing, speed_up=max(timing.speed_up / by_sizes, 1))
        else:
            yield timing
