"""A proof as the user is told it: the gain for the whole run, the patch, and what to change on the host."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pyanalysis.experiment.gain import MIN_GAIN
from pyanalysis.opencl.build_options import without_nvidia
from pyanalysis.patches.patch import Patch, patch_for
from pyanalysis.rebuild.splices import Splice, text_of
from pyanalysis.replacing.replacement import LaunchChange, Launches
from pyanalysis.text import count, duration, listed, percent, sizes
from pyanalysis.trace.sources import Sources, sources_of
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.transform.change import AXES, GROUP_SIZE, PARAMETERS, Change
from pyanalysis.transform.geometry import Geometry, RoundedUp
from pyanalysis.tuning import savings
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.proof import Proof, Timing
from pyanalysis.tuning.result import KeptSplice, Step, TunedKernel
from pyanalysis.tuning.subject import Subject

_NEARLY_ALL = 0.95
_MUCH_SLOWER = 1.5
_INTERRUPTED_NS = 1_000_000
"""Schedulers give no shorter turns."""


def with_proof(result: TunedKernel, subject: Subject, proof: Proof, kernel: Splice | None) -> TunedKernel:
    """`kernel` covers the kernel's definition."""
    checkpoint, choice, first = subject.checkpoint, proof.choice, proof.timings[0]
    speed_up, timed_ns, share = savings.whole_run(subject, proof.timings)
    saving_ns = savings.measured_saving_ns(subject, proof)
    geometry, launches = choice.resized(first.rig.geometry), tuple(_launches(subject, choice))
    build = checkpoint.kernel.build
    sources = sources_of(checkpoint.process, build) if build and choice.splices else None
    patch = patch_for(sources, choice.splices, kernel, checkpoint.process.command) if sources else None
    output, is_own_device = _output(proof), result.is_on(subject.figures.device)
    more_ns = savings.family_saving_ns(subject, choice.changes, proof.timings) if is_own_device else 0
    unsure_ns = max(timed_ns - saving_ns, 0) if is_own_device else 0
    return replace(
        result,
        global_size=geometry.global_size,
        local_size=geometry.local_size,
        speed_up=speed_up,
        output=output,
        error=proof.error if output == "within-tolerance" else None,
        checkpoints=len(proof.checks),
        original_ns=round(first.original_ns),
        tuned_ns=round(first.original_ns / first.speed_up),
        saving_ns=round(saving_ns) if is_own_device else None,
        estimated_saving_ns=round(saving_ns + unsure_ns + more_ns) if more_ns or unsure_ns else None,
        changes=tuple(
            _step(one, gained, patch) for one, gained in zip(choice.changes, proof.steps, strict=True)
        ),
        patch_folder=str(patch.folder) if patch and patch.folder else None,
        patch_needs_host=any(one.splices and one.is_on_host for one in choice.changes),
        diff=os.fsdecode(patch.diff) if patch else None,
        options=choice.options or None,
        launches=launches,
        host_changes=tuple(_host_changes(subject, choice, launches)),
        notes=(
            *result.notes,
            *_on_proof(proof, share, more_ns),
            *_on_sizes(unsure_ns),
            *_on_application(subject, first, is_own_device=is_own_device),
            *(_on_patch(subject, proof, patch) if patch else ()),
        ),
        splices=tuple(
            _kept(sources, one, BlobStore(checkpoint.process.path.parent)) for one in choice.splices
        )
        if sources
        else (),
        replaced_launches=_replaced_launches(subject, choice, launches),
        constants={str(one.constant[0]): one.constant[1].hex() for one in choice.changes if one.constant},
    )


def _replaced_launches(subject: Subject, choice: Choice, launches: tuple[LaunchChange, ...]) -> Launches:
    """Code that was changed for certain sizes is right only in the shapes that were recorded.

    So is a `__local` argument's size, which the kernel keeps for its later launches.
    """
    is_tied = any(one.new_local_bytes for one in launches) or any(
        (one.splices or one.options)
        and (one.resizing or one.slot in (AXES, GROUP_SIZE) or (one.id == PARAMETERS and one.splices))
        for one in choice.changes
    )
    unchanged = (
        LaunchChange(one.global_size, one.local_size, one.global_size, one.local_size, {})
        for one in subject.geometries
        if one.global_size and choice.resized(one) == one
    )
    moves_ids = any(one.slot == AXES or isinstance(one.resizing, RoundedUp) for one in choice.changes)
    return Launches((*launches, *unchanged) if launches or is_tied else (), is_tied, moves_ids)


def _output(proof: Proof) -> str:
    if not all(rig.is_comparable for rig, _ in proof.checks):
        return "not-repeatable"
    return (
        "identical" if all(check.output == "identical" for _, check in proof.checks) else "within-tolerance"
    )


def _step(change: Change, speed_up: float | None, patch: Patch | None) -> Step:
    places = [patch.lines[one] for one in change.splices if one in patch.lines] if patch else []
    file, line = min(places, default=(None, None))
    return Step(
        change.id,
        change.description,
        speed_up,
        change.cause,
        change.assumption,
        bool(change.splices),
        change.is_on_host,
        file,
        line,
        bool(change.resizing),
    )


def _kept(sources: Sources, splice: Splice, blobs: BlobStore) -> KeptSplice:
    """A source's recorded blob may end in NULs, which the text lacks."""
    blob = blobs.add(text_of(sources.units, splice.target))
    return KeptSplice(
        blob, splice.file is not None, splice.start, splice.end, os.fsdecode(splice.text), splice.order
    )


def _launches(subject: Subject, choice: Choice) -> Iterator[LaunchChange]:
    for old in subject.geometries:
        if old.global_size and (new := choice.resized(old)) != old:
            local_bytes = {str(index): size for index, size in new.local_bytes}
            yield LaunchChange(old.global_size, old.local_size, new.global_size, new.local_size, local_bytes)


def _host_changes(subject: Subject, choice: Choice, launches: Sequence[LaunchChange]) -> Iterator[str]:
    if choice.options:
        apart = " Build it apart from its program's other kernels: they were not tried with that."
        is_nvidias = without_nvidia(choice.options) != choice.options
        only = " on NVIDIA alone: other compilers reject it" * is_nvidias
        yield f"Add `{choice.options}` to its build options{only}.{apart * subject.shares_program}"
    for one in launches[:1]:
        parts = [
            f"{what} of {sizes(new)} in place of {sizes(old) if old else 'NULL'}"
            for what, old, new in (
                ("a global size", one.global_size, one.new_global_size),
                ("a local size", one.local_size, one.new_local_size),
            )
            if new and new != old
        ]
        parts += [f"{size:,} bytes for argument {index}" for index, size in one.new_local_bytes.items()]
        others, left = len(launches) - 1, len(subject.geometries) - len(launches)
        likewise = f" Do likewise for {count(others, 'other shape')}." * bool(others)
        leave = f" Leave {count(left, 'shape')} that this does not fit." * bool(left)
        where = f"Where its range is {sizes(one.global_size)}, pass" if others or left else "Pass"
        # Whatever range the old groups divided, these do too if they divide those.
        always_fits = one.local_size and Geometry(one.local_size, one.new_local_size).is_even
        multiple = " The range must stay a multiple of the local size." * bool(
            one.new_local_size and not always_fits
        )
        yield f"{where} {listed(parts)}.{multiple}{likewise}{leave}"
    resizing = [one.description for one in choice.changes if one.splices and one.resizing]
    if resizing and subject.namesakes:
        yield f"For each other build of the patched source too: {'; '.join(resizing)}."


def _on_application(subject: Subject, timing: Timing, *, is_own_device: bool) -> Iterator[str]:
    shape = subject.figures.shape(timing.rig.geometry.global_size, timing.rig.geometry.local_size)
    usual_ns = shape.percentiles.median_ns if shape and shape.percentiles else 0
    if usual_ns > timing.original_ns * _MUCH_SLOWER:
        yield (
            f"In the application such a launch took {duration(usual_ns)}, as on cold memory, fewer cores "
            "or a busy device. It may save as much time there, but a smaller share."
        )
    if is_own_device:
        yield from slower_than_recorded(timing.original_ns, timing.rig.request.application_ns)


def slower_than_recorded(replay_ns: float, recorded_ns: int | None) -> Iterator[str]:
    """A GPU that is shared interrupts long launches and spares short ones, which inflates every gain."""
    if recorded_ns and replay_ns > max(_MUCH_SLOWER * recorded_ns, _INTERRUPTED_NS):
        yield (
            f"The original takes {duration(replay_ns)} here, and took {duration(recorded_ns)} in the "
            "application. If other work is using the device, tune again when it is idle."
        )


def _on_proof(proof: Proof, share: float, more_ns: float) -> Iterator[str]:
    if any(gained and gained < MIN_GAIN for gained in proof.steps):
        yield "A change with no gain of its own is kept if it gained earlier, or a later one may need it."
    if share < _NEARLY_ALL:
        others = (
            f"Near shapes of their family may save about {duration(round(more_ns))} more."
            if more_ns
            else "The others claim no saving."
        )
        yield f"It was timed on shapes that take {percent(share)} of its time. {others}"
    if rig := next((rig for rig, _ in proof.checks if not rig.is_comparable), None):
        unchecked = [
            str(one.index) for one in rig.checkpoint.arguments if one.memory in rig.tolerance.unchecked
        ]
        yield (
            f"On launch {rig.checkpoint.launch_index:,} the original does not repeat the application's "
            f"output. All its memory was compared, except that of argument{'s' * (len(unchecked) > 1)} "
            f"{listed(unchecked)}."
        )
    for rig, reason in proof.unrun[:1]:
        yield (
            f"The original does not replay on {count(len(proof.unrun), 'checkpoint')}, where nothing could "
            f"be compared. On launch {rig.checkpoint.launch_index:,}, {reason}."
        )


def _on_sizes(unsure_ns: float) -> Iterator[str]:
    if unsure_ns:
        yield f"The new sizes may save about {duration(round(unsure_ns))} more, which is only an estimate."


def _on_patch(subject: Subject, proof: Proof, patch: Patch) -> Iterator[str]:
    if patch.folder is None:
        yield (
            "No file of the application's holds this kernel word for word, "
            "so the patch is against the text that OpenCL was given."
        )
    if patch.copies:
        yield f"The same text is in {listed(patch.copies)}, which the patch leaves alone."
    checked = {rig.checkpoint.kernel.id for rig, _ in proof.checks}
    if others := sum(one.id not in checked for one in subject.namesakes):
        yield f"The patch was not tried on the application's {count(others, 'other build')} of this kernel."
