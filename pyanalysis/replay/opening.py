"""A replay's first job. NVIDIA's libraries take about as long to start as the passes take to import."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pyanalysis.opencl.nvidia import drives
from pyanalysis.startup import importing
from pyanalysis.trace.kernels import Device


def open_device(
    recorded: Device | None, wanted: str | None, sections: Sequence[str] | None, counters: str | None
) -> None:
    """It takes the fields of `Settings` one by one, since that class's module is among the slow ones."""
    from pyanalysis.device import devices

    with importing():
        if not drives(device := devices.choose(wanted, recorded)):
            _import_passes()
            return
        from pyanalysis.counters import vendors
        from pyanalysis.counters.source import CountersUnavailable
        from pyanalysis.cuda import driver

        # Nothing else may import meanwhile: two threads that do can each find the other's modules half made.
        with ThreadPoolExecutor(1) as beside:
            beside.submit(_import_passes)
            if sections is None or "counters" in sections:
                with suppress(CountersUnavailable):
                    vendors.source_for(device).plan(vendors.words_of(counters))
            if sections is None or "samples" in sections:
                driver.context_on(device)


def _import_passes() -> None:
    import pyanalysis.sections.accesses.collect
    import pyanalysis.sections.samples.collect  # noqa: F401
