"""One configured run of the sampler: start it, stop it, and decode what the hardware stored."""

import ctypes
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pyanalysis.counters.nvidia import cupti, samples
from pyanalysis.counters.nvidia.cupti import CharArray, Cupti, CuptiError
from pyanalysis.counters.nvidia.samples import Samples
from pyanalysis.counters.source import CounterReading

_EXTRA_SAMPLES = 32
_MAX_SAMPLES = 20_000
_OVERHANG_MARGIN = 1.25


class Overhang:
    """How long the hardware samples outside a window's block, in the calls that start and stop it.

    On an H100 those calls take 2.2 ms and it samples for 0.4 ms of them. An empty image costs 10 to 40 µs
    for each sample that it has room for, so room for all of that time would cost more than the decoding.
    """

    def __init__(self) -> None:
        self._longest_ns: float | None = None

    def bound_ns(self, calls_ns: int) -> int:
        return (
            calls_ns if self._longest_ns is None else int(min(calls_ns, _OVERHANG_MARGIN * self._longest_ns))
        )

    def learn(self, found: Samples, block_ns: int) -> None:
        """After any loss, all of the calls' time gets room."""
        overhang_ns = math.inf if found.overflowed else len(found.start_ns) * found.interval_ns - block_ns
        self._longest_ns = max(overhang_ns, self._longest_ns or 0)


class Session:
    def __init__(
        self,
        library: Cupti,
        host: int,
        sampler: int,
        counters: Sequence[str],
        interval_ns: int,
        overhang: Overhang,
    ) -> None:
        self._cupti, self._host, self._sampler = library, host, sampler
        self._counters, self._interval_ns = counters, interval_ns
        self._metrics = samples.with_dependencies(counters)
        self._names = cupti.names(self._metrics)
        self._overhang = overhang
        self._block_ns = self._calls_ns = 0

    def _call(self, function: str, **fields: object) -> Any:
        return self._cupti(f"PmSampling{function}", pPmSamplingObject=self._sampler, **fields)

    @contextmanager
    def window(self) -> Iterator[None]:
        started_ns = time.perf_counter_ns()
        self._call("Start")
        entered_ns = time.perf_counter_ns()
        try:
            # Quiet samples on both sides show where the launch lies, and whether anything else runs.
            _wait(3 * self._interval_ns)
            yield
            _wait(4 * self._interval_ns)
        finally:
            self._block_ns = time.perf_counter_ns() - entered_ns
            self._call("Stop")
            self._calls_ns = time.perf_counter_ns() - started_ns - self._block_ns

    def reading(self, device_ns: int | None) -> CounterReading:
        return samples.total(self.decode(), self._counters, device_ns)

    def decode(self) -> Samples:
        # What does not fit is gone for good. Chips with no timer may sample sooner than they were asked to.
        sampled_ns = self._block_ns + self._overhang.bound_ns(self._calls_ns)
        capacity = min(sampled_ns * 3 // 2 // self._interval_ns + _EXTRA_SAMPLES, _MAX_SAMPLES)
        image = self._empty_image(capacity)
        data = {"pCounterDataImage": ctypes.addressof(image), "counterDataImageSize": len(image)}
        count, lost = self._fill(data)
        infos = [self._call("CounterDataGetSampleInfo", sampleIndex=index, **data) for index in range(count)]
        rows = np.array([self._evaluate(data, index) for index in range(count)]).reshape(
            -1, len(self._metrics)
        )
        found = Samples(
            start_ns=np.array([info.startTimestamp for info in infos], np.int64),
            end_ns=np.array([info.endTimestamp for info in infos], np.int64),
            values=dict(zip(self._metrics, rows.T, strict=True)),
            interval_ns=self._interval_ns,
            overflowed=lost or count >= capacity,
        )
        self._overhang.learn(found, self._block_ns)
        return found

    def _empty_image(self, capacity: int) -> CharArray:
        size = self._call(
            "GetCounterDataSize", pMetricNames=self._names, numMetrics=len(self._names), maxSamples=capacity
        ).counterDataSize
        image = cupti.buffer(size)
        self._call("CounterDataImageInitialize", counterDataSize=size, pCounterData=ctypes.addressof(image))
        return image

    def _fill(self, data: dict[str, int]) -> tuple[int, bool]:
        """How many samples the image now holds, and whether any were lost."""
        try:
            result = self._call("DecodeData", **data)
        except CuptiError as error:
            # The other way of saying that the hardware's buffer overflowed.
            if error.status == "OUT_OF_MEMORY":
                return 0, True
            raise
        count = self._cupti("PmSamplingGetCounterDataInfo", **data).numCompletedSamples
        return count, bool(result.overflow) or result.decodeStopReason == cupti.COUNTER_DATA_FULL

    def _evaluate(self, data: dict[str, int], index: int) -> list[float]:
        values = (ctypes.c_double * len(self._names))()
        self._cupti(
            "ProfilerHostEvaluateToGpuValues",
            pHostObject=self._host,
            rangeIndex=index,
            ppMetricNames=self._names,
            numMetrics=len(self._names),
            pMetricValues=ctypes.addressof(values),
            **data,
        )
        return list(values)


def _wait(ns: int) -> None:
    """Sleeping could overshoot by hundreds of samples."""
    until = time.perf_counter_ns() + ns
    while time.perf_counter_ns() < until:
        pass
