"""CUPTI's PM sampling as a counter source. It sees the whole GPU, whichever API launched the work."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import pyopencl as cl

from pyanalysis.counters.nvidia import cupti, samples
from pyanalysis.counters.nvidia.chip import Chip
from pyanalysis.counters.nvidia.cupti import CharArray
from pyanalysis.counters.nvidia.refusals import explained
from pyanalysis.counters.nvidia.session import Overhang, Session
from pyanalysis.counters.source import CountersUnavailable, HardwareCounter, PassPlan
from pyanalysis.cuda import driver

_MIB = 1 << 20
_RECORD_BYTES = 32 * 1024
"""An upper bound on the size of one sample in the hardware's buffer."""
_HOST_DELAY_NS = 2_000_000
_SYSTEM_CLOCKS_PER_NS = 1.5
"""An estimate, which only sets the interval on chips with no timer. Samples carry their own times."""


class PmSampler:
    name = "CUPTI PM sampling"

    def __init__(self, device: cl.Device) -> None:
        capability = (device.compute_capability_major_nv, device.compute_capability_minor_nv)
        if capability < (7, 5):
            raise CountersUnavailable(
                f"sampling needs a Turing GPU (sm_75) or later, and {device.name} is older."
            )
        self._has_timer = capability > (8, 0)
        with explained():
            self._index = driver.ordinal(device)
            self.cache_bytes = driver.l2_bytes(self._index)
            self._cupti = cupti.load(driver.major_version())
            self._cupti("ProfilerInitialize")
            self.chip: str = self._cupti("DeviceGetChipName", deviceIndex=self._index).pChipName.decode()
            self._chip = Chip(self._cupti, self.chip, self._availability())
        self._plans: dict[tuple[str, ...], PassPlan] = {}
        # Rounding to whole samples hides a short overhang at a long interval.
        self._overhangs = defaultdict[int, Overhang](Overhang)

    def _availability(self) -> CharArray:
        query = "PmSamplingGetCounterAvailability"
        size = self._cupti(query, deviceIndex=self._index).counterAvailabilityImageSize
        image = cupti.buffer(size)
        self._cupti(
            query,
            deviceIndex=self._index,
            counterAvailabilityImageSize=size,
            pCounterAvailabilityImage=ctypes.addressof(image),
        )
        return image

    def catalogue(self) -> list[HardwareCounter]:
        with explained():
            return self._chip.catalogue()

    def plan(self, selection: Sequence[str]) -> PassPlan:
        key = tuple(selection)
        if key not in self._plans:
            with explained():
                self._plans[key] = self._chip.plan(selection)
        return self._plans[key]

    def counting(self, counters: Sequence[str], expected_ns: int) -> AbstractContextManager[Session]:
        return self.session(counters, samples.interval_for(expected_ns), expected_ns)

    @contextmanager
    def session(self, counters: Sequence[str], interval_ns: int, expected_ns: int) -> Iterator[Session]:
        with explained(), self._chip.host() as host, self._enabled() as sampler:
            image = self._chip.configuration(host, samples.with_dependencies(counters))
            self._configure(sampler, image, interval_ns, expected_ns)
            yield Session(self._cupti, host, sampler, counters, interval_ns, self._overhangs[interval_ns])

    @contextmanager
    def _enabled(self) -> Iterator[int]:
        """A sampler takes one configuration. CUPTI 13 accepts a second, and then crashes."""
        sampler = self._cupti("PmSamplingEnable", deviceIndex=self._index).pPmSamplingObject
        try:
            yield sampler
        finally:
            self._cupti("PmSamplingDisable", pPmSamplingObject=sampler)

    def _configure(self, sampler: int, image: CharArray, interval_ns: int, expected_ns: int) -> None:
        records = (2 * expected_ns + _HOST_DELAY_NS) // interval_ns
        self._cupti(
            "PmSamplingSetConfig",
            pPmSamplingObject=sampler,
            configSize=len(image),
            pConfig=ctypes.addressof(image),
            hardwareBufferSize=min(max(records * _RECORD_BYTES // _MIB, 16), 2048) * _MIB,
            samplingInterval=interval_ns if self._has_timer else int(interval_ns * _SYSTEM_CLOCKS_PER_NS),
            triggerMode=cupti.TIME_INTERVAL if self._has_timer else cupti.SYSCLK_INTERVAL,
        )
