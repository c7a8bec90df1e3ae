"""One configured run of the sampler: start it, stop it, and decode what the hardware stored."""

import ctypes
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pyanalysis.counters.nvidia import cupti, samples
from pyanalysis.counters.nvidia.cupti import Cupti, CuptiError
from pyanalysis.counters.nvidia.samples import Samples
from pyanalysis.counters.source import Reading

_IMAGE_SAMPLES = 512
"""Decoded at a time."""


class Session:
    def __init__(
        self, library: Cupti, host: int, sampler: int, counters: Sequence[str], interval_ns: int
    ) -> None:
        self._cupti, self._host, self._sampler = library, host, sampler
        self._counters, self._interval_ns = counters, interval_ns
        self._metrics = samples.with_companions(counters)
        self._names = cupti.names(self._metrics)
        size = self._call(
            "GetCounterDataSize",
            pMetricNames=self._names,
            numMetrics=len(self._names),
            maxSamples=_IMAGE_SAMPLES,
        ).counterDataSize
        self._image = ctypes.create_string_buffer(size)
        self._data = {"pCounterDataImage": ctypes.addressof(self._image), "counterDataImageSize": size}

    def _call(self, function: str, **fields: object) -> Any:
        return self._cupti(f"PmSampling{function}", pPmSamplingObject=self._sampler, **fields)

    @contextmanager
    def window(self) -> Iterator[None]:
        self._call("Start")
        try:
            _wait(2 * self._interval_ns)
            yield
            # The sample that is open when sampling stops may be lost.
            _wait(3 * self._interval_ns)
        finally:
            self._call("Stop")

    def reading(self, device_ns: int | None) -> Reading:
        return samples.total(self.decode(), self._counters, device_ns)

    def decode(self) -> Samples:
        times: list[tuple[int, int]] = []
        rows: list[list[float]] = []
        overflowed, more = False, True
        while more:
            count, more, lost = self._fill_image()
            overflowed |= lost
            for index in range(count):
                info = self._call("CounterDataGetSampleInfo", sampleIndex=index, **self._data)
                times.append((info.startTimestamp, info.endTimestamp))
                rows.append(self._evaluate(index))
        start_ns, end_ns = np.array(times, np.int64).reshape(-1, 2).T
        columns = np.array(rows, np.float64).reshape(-1, len(self._metrics)).T
        return Samples(
            start_ns, end_ns, dict(zip(self._metrics, columns, strict=True)), self._interval_ns, overflowed
        )

    def _fill_image(self) -> tuple[int, bool, bool]:
        """How many samples it now holds, whether more wait, and whether any were lost."""
        address = ctypes.addressof(self._image)
        self._call("CounterDataImageInitialize", counterDataSize=len(self._image), pCounterData=address)
        try:
            result = self._call("DecodeData", **self._data)
        except CuptiError as error:
            # This is how some releases say that the hardware's buffer overflowed.
            if error.status == "OUT_OF_MEMORY":
                return 0, False, True
            raise
        count = self._cupti("PmSamplingGetCounterDataInfo", **self._data).numCompletedSamples
        return count, count > 0 and result.decodeStopReason == cupti.COUNTER_DATA_FULL, bool(result.overflow)

    def _evaluate(self, index: int) -> list[float]:
        values = (ctypes.c_double * len(self._names))()
        self._cupti(
            "ProfilerHostEvaluateToGpuValues",
            pHostObject=self._host,
            rangeIndex=index,
            ppMetricNames=self._names,
            numMetrics=len(self._names),
            pMetricValues=ctypes.addressof(values),
            **self._data,
        )
        return list(values)


def _wait(ns: int) -> None:
    """Sleeping could overshoot by hundreds of samples."""
    until = time.perf_counter_ns() + ns
    while time.perf_counter_ns() < until:
        pass
