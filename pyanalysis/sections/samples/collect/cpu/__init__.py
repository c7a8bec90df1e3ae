"""Sample a launch on PoCL's CPU devices, which run the kernel on threads of this process."""

import os
import platform
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyanalysis import pocl
from pyanalysis.device import output_check
from pyanalysis.device.launch import Launch
from pyanalysis.device.restored import Outcome
from pyanalysis.sections.samples.collect.cpu.attribution import Attribution
from pyanalysis.sections.samples.collect.cpu.build import times_ns, with_lines
from pyanalysis.sections.samples.collect.cpu.library import INSTRUCTION_SETS, KernelLibrary
from pyanalysis.sections.samples.collect.cpu.mappings import Mapping, mappings
from pyanalysis.sections.samples.collect.cpu.sampler import Sample, Sampler
from pyanalysis.sections.samples.tables import MACHINE_CODE, SAMPLING
from pyanalysis.sections.section import Collected
from pyanalysis.text import count, duration
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplaySkipped

_MIN_LAUNCH_NS = 100_000
"""A shorter launch gives under one sample a thread, and is not worth another build unless that is asked."""
_MIN_PERIOD_NS = 197_000
_ENOUGH_SAMPLES = 2000
"""A share is then right to about 2 points, 19 times in 20."""
_FEW_SAMPLES = 200
_MIN_SAMPLES = 30
_MAX_SAMPLES_PER_LAUNCH = 20_000
_MAX_LAUNCHES = 500
_ENOUGH_S = 0.8


def collect(launch: Launch) -> Collected:
    _refuse_unsuitable(launch)
    build = with_lines(launch)
    # The first launch compiles and loads the code.
    first = launch.warm_up() if build.why_plain else build.run()
    threads = min(launch.device.max_compute_units, len(os.sched_getaffinity(0)))
    period_ns = max(_MIN_PERIOD_NS, (first.device_ns or 0) * threads // _MAX_SAMPLES_PER_LAUNCH)
    memory = mappings()
    outcomes: list[Outcome] = []
    with Sampler(memory, period_ns) as sampler:
        start_s, cpu_start_s = time.monotonic(), time.process_time()
        while len(outcomes) < _MAX_LAUNCHES and sampler.count < _ENOUGH_SAMPLES:
            outcomes.append(build.run(sampler))
            # With few samples it goes by its own processor time, of which a busy machine gives it less.
            is_few = sampler.count < _FEW_SAMPLES
            if (time.process_time() - cpu_start_s if is_few else time.monotonic() - start_s) >= _ENOUGH_S:
                break
    if not build.why_plain:
        output_check.status_beside_plain(launch, launch.runner, build.outcomes, "built with -g, it")
    heartbeat.stage("reading its samples")
    samples = list(sampler.samples())
    mapping = _sampled_kernel(memory, samples, len(outcomes))
    library = KernelLibrary(mapping)
    tables = Attribution(library, memory, {} if build.why_plain else launch.rebuilt.files).tables(samples)
    has_lines = tables[MACHINE_CODE]["line"].null_count < len(tables[MACHINE_CODE])
    how = {
        "method": sampler.method,
        "instruction_set": platform.machine(),
        "launches": len(outcomes),
        "device_ns": statistics.median_low(times) if (times := times_ns(outcomes)) else None,
        "cpu_ns": statistics.median_low(sampler.cpu_times_ns),
        "why_no_lines": None if has_lines else build.why_plain or "PoCL wrote no line table for it",
    }
    tables[SAMPLING] = table_of(SAMPLING, [how])
    # Where the code is the plain kernel's, a busy machine is to blame for any change of time.
    may_differ = build.seems_far_from_plain and library.program not in _other_builds(mapping, memory)
    return Collected(tables, reason=build.time_warning() if may_differ else None)


def precompile(launch: Launch) -> None:
    _refuse_unsuitable(launch)
    with_lines(launch).run()


def _other_builds(sampled: Mapping, memory: Sequence[Mapping]) -> Iterator[list[bytes]]:
    for one in memory:
        path = Path(one.path)
        if one.is_kernel and one != sampled and path.name == Path(sampled.path).name and path.is_file():
            yield KernelLibrary(one).program


def _refuse_unsuitable(launch: Launch) -> None:
    if not pocl.drives(launch.device):
        raise ReplaySkipped(
            f"on a CPU, clprof can sample only PoCL, not {launch.device.platform.name.strip()}"
        )
    if platform.machine() not in INSTRUCTION_SETS:
        raise ReplaySkipped(f"clprof cannot read the machine code of {platform.machine()} processors")
    launch.warm_up()
    device_ns = min(times_ns(launch.outcomes), default=_MIN_LAUNCH_NS)
    if device_ns < _MIN_LAUNCH_NS and launch.request.settings.sections != ("samples",):
        raise ReplaySkipped(
            f"a launch of {duration(device_ns)} gives few samples; "
            "`clprof replay --sections samples` tries all the same"
        )


def _sampled_kernel(memory: Sequence[Mapping], samples: Sequence[Sample], launches: int) -> Mapping:
    """Which of the kernels that PoCL has loaded is the one that ran."""
    kernels = [one for one in memory if one.is_kernel]
    if not kernels:
        raise ReplaySkipped("this PoCL does not load the kernel from a file, so its code cannot be read")
    ran = Counter(one for sample in samples for one in kernels if sample.address in one)
    if not ran or max(ran.total(), sum(not one.on_calling_thread for one in samples)) < _MIN_SAMPLES:
        raise ReplaySkipped(
            f"it is too short to sample: {count(launches, 'launch')} gave {count(ran.total(), 'sample')}"
        )
    return ran.most_common(1)[0][0]
