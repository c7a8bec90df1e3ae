"""CUPTI's PC sampling: at which instruction the waves of a CUDA context stand, and why."""

import ctypes
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from ctypes import (
    POINTER,
    addressof,
    c_char_p,
    c_int,
    c_size_t,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

import numpy as np

from pyanalysis.counters.nvidia import cupti
from pyanalysis.counters.nvidia.refusals import explained
from pyanalysis.counters.source import CountersUnavailable
from pyanalysis.cuda import driver
from pyanalysis.cuda.driver import structure
from pyanalysis.text import decode
from pyanalysis.worker.errors import ReplayFailed

SAMPLING_PERIOD, STALL_REASON, HARDWARE_BUFFER_SIZE, COLLECTION_MODE = 1, 2, 4, 5
ENABLE_START_STOP_CONTROL, SAMPLING_DATA_BUFFER, WORKER_THREAD_PERIODIC_SLEEP_SPAN = 6, 8, 9
CONTINUOUS = 1
"""The other mode, which serialises kernels, adds a millisecond to each launch."""
STALL_REASON_STRING_SIZE = 128
_REASON_PREFIX = "smsp__pcsamp_warps_issue_stalled_"
_SLEEP_MS = 5
_HARDWARE_BUFFER_BYTES = 32 << 20
"""An H200's samples of one pass fit in 8 MiB and not in 4. CUPTI takes longer to set up a larger one."""

ATTRIBUTE = structure(attributeType=c_int, attributeStatus=c_int, attributeData=c_uint64 * 3)
STALL = structure(pcSamplingStallReasonIndex=c_uint32, samples=c_uint32)
PC_DATA = structure(
    size=c_size_t,
    cubinCrc=c_uint64,
    pcOffset=c_uint64,
    functionIndex=c_uint32,
    pad=c_uint32,
    functionName=c_char_p,
    stallReasonCount=c_size_t,
    stallReason=POINTER(STALL),
    correlationId=c_uint32,
)
DATA = structure(
    size=c_size_t,
    collectNumPcs=c_size_t,
    totalSamples=c_uint64,
    droppedSamples=c_uint64,
    totalNumPcs=c_size_t,
    remainingNumPcs=c_size_t,
    rangeId=c_uint64,
    pPcData=c_void_p,
    nonUsrKernelsTotalSamples=c_uint64,
    hardwareBufferFull=c_uint8,
)


class SamplesLost(ReplayFailed):
    """More were taken than CUPTI's buffers hold."""

    def __init__(self, reason: str = "CUPTI lost some of its samples") -> None:
        super().__init__(reason)


Counts = Counter[tuple[str, int, str]]
"""Samples by function, offset in it, and reason."""


class _Records:
    """Room for CUPTI to hand samples over in."""

    def __init__(self, instructions: int, reasons: int) -> None:
        self._stalls = np.zeros((instructions, reasons * sizeof(STALL)), np.uint8)
        self._records = (PC_DATA * instructions)()
        # There are thousands, made anew for each launch, and ctypes would fill them one by one.
        words = np.frombuffer(memoryview(self._records).cast("B"), np.uint64).reshape(instructions, -1)
        words[:, PC_DATA.size.offset // words.itemsize] = sizeof(PC_DATA)
        starts = self._stalls.ctypes.data + np.arange(instructions) * self._stalls.strides[0]
        words[:, PC_DATA.stallReason.offset // words.itemsize] = starts
        self.data = DATA(size=sizeof(DATA), collectNumPcs=instructions, pPcData=addressof(self._records))

    def counts(self, reasons: Mapping[int, str]) -> Counts:
        if self.data.remainingNumPcs or self.data.hardwareBufferFull:
            raise SamplesLost
        counts = Counts()
        for record in self._records[: self.data.totalNumPcs]:
            name = decode(record.functionName or b"")
            for stall in record.stallReason[: record.stallReasonCount]:
                if stall.samples and stall.pcSamplingStallReasonIndex in reasons:
                    counts[name, record.pcOffset, reasons[stall.pcSamplingStallReasonIndex]] += stall.samples
        return counts


class PcSampler:
    def __init__(self, context: int) -> None:
        self._context = context
        self._reasons: dict[int, str] = {}
        self._max_instructions = 0
        self._given: list[Counts] = []
        self._ranges: set[int] = set()

    def _call(self, function: str, **fields: object) -> Any:
        with explained():
            try:
                return cupti.load(driver.major_version())(
                    f"PCSampling{function}", ctx=self._context, **fields
                )
            except cupti.CuptiError as error:
                # The other way of saying that the hardware's buffer overflowed.
                if error.status == "OUT_OF_MEMORY" and function in ("Stop", "GetData"):
                    raise SamplesLost from None
                raise

    @contextmanager
    def enabled(self, log2_cycles: int, max_instructions: int) -> Iterator[None]:
        """The block may use `sampling` on modules that it loads. The counts are final once it ends in order.

        On an H100 this takes 0.13 s, and so does a change of the period.
        """
        self._call("Enable")
        try:
            self._reasons, self._max_instructions = self._stall_reasons(), max_instructions
            late = _Records(max_instructions, len(self._reasons))
            indices = (c_uint32 * len(self._reasons))(*self._reasons)
            self._configure(
                {
                    SAMPLING_PERIOD: (log2_cycles,),
                    STALL_REASON: (len(indices), addressof(indices)),
                    HARDWARE_BUFFER_SIZE: (_HARDWARE_BUFFER_BYTES,),
                    COLLECTION_MODE: (CONTINUOUS,),
                    ENABLE_START_STOP_CONTROL: (True,),
                    SAMPLING_DATA_BUFFER: (addressof(late.data),),
                    WORKER_THREAD_PERIODIC_SLEEP_SPAN: (_SLEEP_MS,),
                }
            )
            yield
        except BaseException:
            # After a fault in the kernel this fails too, and the first failure is the one to report.
            with suppress(CountersUnavailable):
                self._call("Disable")
            raise
        self._call("Disable")
        if left := late.counts(self._reasons):
            # Only where there was one launch is it known whose they are.
            if len(self._given) != 1:
                raise SamplesLost
            self._given[0].update(left)

    @contextmanager
    def sampling(self) -> Iterator[Counts]:
        """Gives the counts of what the block launches and waits for, which are filled in when it ends."""
        self._given.append(counts := Counts())
        self._call("Start")
        yield counts
        self._call("Stop")
        records = _Records(self._max_instructions, len(self._reasons))
        self._call("GetData", pcSamplingData=addressof(records.data))
        counts += records.counts(self._reasons)
        # Samples that came late would count for the next launch.
        if counts and records.data.rangeId in self._ranges:
            raise SamplesLost
        self._ranges.update([records.data.rangeId] if counts else [])

    def _configure(self, settings: Mapping[int, tuple[int, ...]]) -> None:
        given = (ATTRIBUTE * len(settings))(*((key, 0, value) for key, value in settings.items()))
        self._call(
            "SetConfigurationAttribute",
            numAttributes=len(given),
            pPCSamplingConfigurationInfo=addressof(given),
        )

    def _stall_reasons(self) -> dict[int, str]:
        """By index. Left out are totals, and the twins that count only cycles that issued nothing."""
        count = c_size_t()
        self._call("GetNumStallReasons", numStallReasons=ctypes.pointer(count))
        texts = [ctypes.create_string_buffer(STALL_REASON_STRING_SIZE) for _ in range(count.value)]
        indices, names = (
            (c_uint32 * len(texts))(),
            (c_char_p * len(texts))(*(ctypes.cast(one, c_char_p) for one in texts)),
        )
        self._call(
            "GetStallReasons", numStallReasons=len(texts), stallReasonIndex=indices, stallReasons=names
        )
        return {
            index: name.removeprefix(_REASON_PREFIX)
            for index, name in zip(indices, (text.value.decode() for text in texts), strict=True)
            if name.startswith(_REASON_PREFIX) and not name.endswith("_not_issued")
        }
