"""What is mostly compiling or setting up, done for several kernels at once, before any of them is timed."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from pyanalysis import progress
from pyanalysis.device.request import Request
from pyanalysis.grouping import grouped
from pyanalysis.replay import jobs, load
from pyanalysis.replay.passes import Ahead, chosen_sections
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.section import Collected
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped
from pyanalysis.worker.pool import Pool, spare_cores

TOGETHER = 16
"""How many launches share a set-up. The first of them is ready only when that is done for all."""
HELPERS_BYTES = 512 << 20
"""What the launches that other workers hold meanwhile may reach, together."""
_SLOW_S = 1.5
"""What a helper takes to start and to open an H100."""
_MAX_LAUNCH_NS = 250_000_000
"""A longer launch's passes are mostly running it, which keeps the whole device busy already."""


def compiled_slowly(collected: Mapping[str, Collected]) -> bool:
    """As with a cold driver cache, or a large program."""
    return (
        sum(one.elapsed_s for name, one in collected.items() if BY_NAME[name].builds_own_program) >= _SLOW_S
    )


def together(worker: Worker, requests: Sequence[Request]) -> Ahead:
    """The passes that can share their set-up. After any failure, each is left to be run alone."""
    short = [one for one in requests if (one.application_ns or 0) <= _MAX_LAUNCH_NS]
    with suppress(ReplayFailed):
        if short[1:]:
            sections = [one.name for one in chosen_sections(short[0].settings)]
            return worker.call(jobs.collect_together, short, sections)
    return {}


def collect(worker: Worker, launches: Mapping[Request, Checkpoint]) -> Ahead:
    """The passes that succeeded. Any other may have lacked room, and is left to be run alone."""
    suitable = {
        request: one
        for request, one in launches.items()
        if one.reach_bytes <= HELPERS_BYTES and (request.application_ns or 0) <= _MAX_LAUNCH_NS
    }
    # Two builds of one source at once could leave PoCL's cache without its line tables.
    kernels = grouped((one.kernel.id, request) for request, one in suitable.items()).values()
    room = HELPERS_BYTES // max([1, *(one.reach_bytes for one in suitable.values())])
    if (count := min(spare_cores(), room, len(kernels) - 1)) < 1:
        return {}
    with ExitStack() as stack:
        pool = stack.enter_context(Pool([stack.enter_context(Worker(load)) for _ in range(count)]))
        step = stack.enter_context(progress.step("Compiling in parallel", len(kernels)))
        parts = pool.share([partial(_of_kernel, requests, step) for requests in kernels], worker)
    return {key: one for part in parts for key, one in part.items() if one.status != "failed"}


def _of_kernel(requests: Sequence[Request], step: progress.ProgressLine, worker: Worker) -> Ahead:
    """It ends at the first failure, which may be the pool's interrupt."""
    found = {}
    with suppress(ReplayFailed, OSError):
        for request in requests:
            sections = chosen_sections(request.settings)
            worker.call(jobs.precompile, request, [one.name for one in sections])
            for name in (one.name for one in sections if one.builds_own_program):
                with suppress(ReplaySkipped):
                    found[request, name] = worker.call(jobs.collect, request, name)
    step.advance()
    return found
