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
SAMPLING_DATA_BUFFER, WORKER_THREAD_PERIODIC_SLEEP_SPAN = 8, 9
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


class PcSampler:
    def __init__(self, context: int) -> None:
        self._context = context
        self.counts: Counter[tuple[str, int, str]] = Counter()
        """By function, offset in it, and reason."""

    def _call(self, function: str, **fields: object) -> Any:
        with explained():
            return cupti.load(driver.major_version())(f"PCSampling{function}", ctx=self._context, **fields)

    @contextmanager
    def sampling(self, log2_cycles: int, max_instructions: int) -> Iterator[None]:
        """Samples the modules that the block loads. CUPTI hands over the samples when it is disabled."""
        self._call("Enable")
        try:
            reasons = self._stall_reasons()
            stalls = np.zeros((max_instructions, len(reasons) * sizeof(STALL)), np.uint8)
            records = (PC_DATA * max_instructions)()
            for record, own in zip(records, stalls, strict=True):
                record.size, record.stallReason = sizeof(PC_DATA), own.ctypes.data_as(POINTER(STALL))
            data = DATA(size=sizeof(DATA), collectNumPcs=max_instructions, pPcData=addressof(records))
            indices = (c_uint32 * len(reasons))(*reasons)
            self._configure(
                {
                    SAMPLING_PERIOD: (log2_cycles,),
                    STALL_REASON: (len(indices), addressof(indices)),
                    HARDWARE_BUFFER_SIZE: (_HARDWARE_BUFFER_BYTES,),
                    COLLECTION_MODE: (CONTINUOUS,),
                    SAMPLING_DATA_BUFFER: (addressof(data),),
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
        if data.remainingNumPcs or data.hardwareBufferFull:
            raise SamplesLost("CUPTI lost some of its samples")
        for record in records[: data.totalNumPcs]:
            name = decode(record.functionName or b"")
            for stall in record.stallReason[: record.stallReasonCount]:
                if stall.samples and stall.pcSamplingStallReasonIndex in reasons:
                    self.counts[name, record.pcOffset, reasons[stall.pcSamplingStallReasonIndex]] += (
                        stall.samples
                    )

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
