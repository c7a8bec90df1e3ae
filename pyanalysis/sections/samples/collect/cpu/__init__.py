"""Sample a launch on PoCL's CPU devices, which run the kernel on threads of this process."""

import os
import platform
import statistics
from collections import Counter
from collections.abc import Sequence

import pyopencl as cl

from pyanalysis import pocl
from pyanalysis.device import output_check
from pyanalysis.device.launch import Launch
from pyanalysis.device.runner import Outcome
from pyanalysis.sections.samples.collect.cpu.attribution import Attribution
from pyanalysis.sections.samples.collect.cpu.library import INSTRUCTION_SETS, KernelLibrary
from pyanalysis.sections.samples.collect.cpu.mappings import Mapping, mappings
from pyanalysis.sections.samples.collect.cpu.sampler import Sample, Sampler
from pyanalysis.sections.samples.tables import MACHINE_CODE, SAMPLING
from pyanalysis.sections.section import Collected
from pyanalysis.text import count, duration
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import BuildFailed, ReplayFailed, ReplaySkipped

_MIN_LAUNCH_NS = 100_000
"""A shorter launch is mostly PoCL waking its threads, and is not worth another build unless that is asked."""
_MIN_PERIOD_NS = 197_000
_ENOUGH_SAMPLES = 2000
"""A share is then right to about 2 points, 19 times in 20."""
_MIN_SAMPLES = 20
_MAX_SAMPLES_PER_LAUNCH = 20_000
_MAX_LAUNCHES = 500
_ENOUGH_S = 0.8
_FAR_RATIO = 1.5


def collect(launch: Launch) -> Collected:
    _refuse_unsuitable(launch)
    kernel, why_no_lines = _with_lines(launch)
    # The first launch compiles and loads the code.
    first = launch.warm_up() if why_no_lines else launch.runner.run(kernel, "samples", launch.local_size)
    threads = min(launch.device.max_compute_units, len(os.sched_getaffinity(0)))
    period_ns = max(_MIN_PERIOD_NS, (first.device_ns or 0) * threads // _MAX_SAMPLES_PER_LAUNCH)
    memory, outcomes = mappings(), []
    with Sampler(memory, period_ns) as sampler:
        for _ in output_check.repeats(1, _MAX_LAUNCHES, _ENOUGH_S):
            window = sampler.recording()
            outcomes.append(
                launch.runner.run(kernel, "samples", launch.local_size, thorough=False, window=window)
            )
            if sampler.count >= _ENOUGH_SAMPLES:
                break
    if not why_no_lines and (wrong := output_check.wrong_output(launch, [first, *outcomes])):
        raise ReplayFailed(f"built with -g, {wrong}")
    heartbeat.stage("reading its samples")
    samples = list(sampler.samples())
    mapping = _sampled_kernel(memory, samples, len(outcomes))
    library = KernelLibrary(mapping)
    tables = Attribution(library, memory, {} if why_no_lines else launch.rebuilt.files).tables(samples)
    if not why_no_lines and tables[MACHINE_CODE]["line"].null_count == len(tables[MACHINE_CODE]):
        why_no_lines = "this PoCL wrote no line table for it"
    times_ns = _times_ns(outcomes)
    how = {
        "method": sampler.method,
        "instruction_set": platform.machine(),
        "launches": len(outcomes),
        "device_ns": statistics.median_low(times_ns) if times_ns else None,
        "why_no_lines": why_no_lines,
    }
    tables[SAMPLING] = table_of(SAMPLING, [how])
    return Collected(tables)


def _times_ns(outcomes: Sequence[Outcome]) -> list[int]:
    return [one.device_ns for one in outcomes if one.device_ns]


def _refuse_unsuitable(launch: Launch) -> None:
    if not pocl.drives(launch.device):
        raise ReplaySkipped(
            f"on a CPU, clprof can sample only PoCL, not {launch.device.platform.name.strip()}"
        )
    if platform.machine() not in INSTRUCTION_SETS:
        raise ReplaySkipped(f"clprof cannot read the machine code of {platform.machine()} processors")
    launch.warm_up()
    device_ns = min(_times_ns(launch.outcomes), default=_MIN_LAUNCH_NS)
    if device_ns < _MIN_LAUNCH_NS and launch.request.settings.sections is None:
        raise ReplaySkipped(
            f"a launch of {duration(device_ns)} is mostly the driver's own work; "
            "`clprof replay --sections samples` samples it all the same"
        )


def _with_lines(launch: Launch) -> tuple[cl.Kernel, str | None]:
    """The kernel built with line tables, or else the plain one and the reason."""
    if not launch.rebuilt.units:
        return launch.kernel, launch.rebuilt.why_no_source
    try:
        program = launch.rebuilt.with_line_tables("-g")
    except BuildFailed as error:
        return launch.kernel, f"with -g, {error}"
    return launch.kernel_of(program), None


def _sampled_kernel(memory: Sequence[Mapping], samples: Sequence[Sample], launches: int) -> Mapping:
    """Which of the kernels that PoCL has loaded is the one that ran."""
    kernels = [one for one in memory if one.is_kernel]
    if not kernels:
        raise ReplaySkipped("this PoCL does not load the kernel from a file, so its code cannot be read")
    ran = Counter(one for sample in samples for one in kernels if sample.address in one)
    if not ran or len(samples) < _MIN_SAMPLES:
        raise ReplaySkipped(
            f"it is too short to sample: {count(launches, 'launch')} gave {count(ran.total(), 'sample')}"
        )
    return ran.most_common(1)[0][0]
