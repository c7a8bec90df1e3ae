"""The worker's job: all the passes of one checkpoint, with their tables written as they come.

The worker may be killed in any stage. Before each, it writes the verdict that holds if it is, with the
reason left for its watcher to fill in.
"""

from dataclasses import asdict, replace
from pathlib import Path

import pyopencl as cl

from pyanalysis.device import devices, local_size, output_check, uncaptured_state
from pyanalysis.device.request import Request
from pyanalysis.device.runner import Launch, device_for, queue_on
from pyanalysis.rebuild.rebuilt import Rebuilt, rebuild
from pyanalysis.replay import counted
from pyanalysis.replay.results import write_instrumentation_failure, write_verdict
from pyanalysis.sections.accesses import collect
from pyanalysis.sections.occupancy import collect as resources
from pyanalysis.sections.roofline import collect as peaks
from pyanalysis.trace.checkpoints import Verdict
from pyanalysis.trace.schema.accesses import INSTRUMENTATION
from pyanalysis.trace.schema.hardware import PEAKS, RESOURCES
from pyanalysis.trace.schema.replay import PASSES
from pyanalysis.trace.storage.writer import table_of, write_table
from pyanalysis.worker import heartbeat


def profile(request: Request, folder: Path) -> None:
    checkpoint = request.load()
    device = device_for(request, checkpoint)
    verdict = Verdict(
        "failed",
        device=device.name.strip(),
        platform=device.platform.name.strip(),
        driver_version=device.driver_version,
        same_device=devices.is_same(device, checkpoint.kernel.device),
    )
    write_verdict(folder, verdict)
    queue = queue_on(device)
    rebuilt = rebuild(checkpoint, queue)
    uncaptured_state.refuse_stored_pointers(checkpoint)
    heartbeat.stage("measuring the device's peaks")
    write_table(folder, PEAKS, table_of(PEAKS, [asdict(peaks.measure(queue))]))

    heartbeat.stage("setting it up")
    launch = Launch(request, checkpoint, device)
    kernel = cl.Kernel(rebuilt.program, checkpoint.kernel.name)
    launch.bind(kernel)
    write_table(
        folder, RESOURCES, table_of(RESOURCES, [asdict(resources.read(rebuilt.program, kernel, device))])
    )
    size, source = local_size.pin(queue, kernel, checkpoint.shape)
    verdict = _plain(
        folder, replace(verdict, local_size=size, local_size_source=source), launch, rebuilt, kernel
    )
    if verdict.status != "skipped" and request.settings.instrument:
        verdict = _instrumented(folder, verdict, launch, rebuilt)
        _write_passes(folder, launch)
    write_verdict(folder, verdict)
    if verdict.status != "skipped":
        counted.run_passes(folder, launch, kernel, request.settings.counters)
        _write_passes(folder, launch)


def _write_passes(folder: Path, launch: Launch) -> None:
    write_table(folder, PASSES, table_of(PASSES, map(asdict, launch.passes())))


def _plain(folder: Path, verdict: Verdict, launch: Launch, rebuilt: Rebuilt, kernel: cl.Kernel) -> Verdict:
    """A kernel that goes wrong for want of state that no checkpoint holds is skipped, and gets no figures."""
    interference = uncaptured_state.host_may_interfere(launch.checkpoint) if launch.same_device else None
    write_verdict(
        folder, replace(verdict, status="skipped", reason=interference) if interference else verdict
    )
    output_check.run_passes(launch, kernel)
    status, reason = output_check.judge(launch)
    state = uncaptured_state.keeps_state(launch, rebuilt) if status != "identical" else None
    if state or (interference and status == "differs"):
        return replace(
            verdict, status="skipped", reason=f"{state or interference}, and the replay's output differs"
        )
    _write_passes(folder, launch)
    return replace(verdict, status=status, reason=reason)


def _instrumented(folder: Path, verdict: Verdict, launch: Launch, rebuilt: Rebuilt) -> Verdict:
    if rebuilt.sources is None or verdict.local_size is None:
        write_instrumentation_failure(folder, rebuilt.why_no_source)
        return replace(verdict, instrumented_status="skipped", instrumented_reason=rebuilt.why_no_source)
    write_verdict(folder, replace(verdict, instrumented_status="failed"))
    units = rebuilt.units
    tables = collect.run_passes(launch, units, verdict.local_size)
    for spec, table in tables.items():
        write_table(folder, spec, table)
    failure = tables[INSTRUMENTATION]["failure"][0].as_py()
    status, reason = ("failed", failure) if failure else _judge_instrumented(launch, verdict)
    return replace(verdict, instrumented_status=status, instrumented_reason=reason)


def _judge_instrumented(launch: Launch, verdict: Verdict) -> tuple[str, str | None]:
    outcomes = [outcome for outcome in launch.outcomes if outcome.kind == "instrumented"]
    if all(outcome.matches for outcome in outcomes):
        return "identical", None
    if verdict.status == "not-repeatable":
        return verdict.status, "the plain kernel's output varies too"
    if {outcome.state for outcome in outcomes} == {launch.outcomes[0].state}:
        return "differs", "it gives the same output as the plain passes"
    return "differs", output_check.difference(launch)
