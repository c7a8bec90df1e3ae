"""CUPTI's PM sampling, PC sampling and host calls, bound at run time.

Each takes one structure that begins with its own size, which is how later releases keep accepting these,
the forms of CUDA 12.6.
"""

import ctypes
import os
from collections.abc import Iterator, Sequence
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from pyanalysis.counters.source import CountersUnavailable
from pyanalysis.cuda import toolkits

PM_SAMPLING = 1
COUNTER = 0
SYSCLK_INTERVAL, TIME_INTERVAL = range(2)
COUNTER_DATA_FULL = 1

CharArray = ctypes.Array[ctypes.c_char]

_PADDING_BYTES = 1 << 16
_NAMES = POINTER(c_char_p)
_HOST = {"pHostObject": c_void_p}
_SAMPLER = {"pPmSamplingObject": c_void_p}
_DATA = {"pCounterDataImage": c_void_p, "counterDataImageSize": c_size_t}
_CONTEXT = {"ctx": c_void_p}

# Each function's fields after `structSize` and `pPriv`. The tests hold them against NVIDIA's headers.
_FIELDS: dict[str, dict[str, Any]] = {
    "ProfilerInitialize": {},
    "DeviceGetChipName": {"deviceIndex": c_size_t, "pChipName": c_char_p},
    "ProfilerHostInitialize": {
        "profilerType": c_int,
        "pChipName": c_char_p,
        "pCounterAvailabilityImage": c_void_p,
        **_HOST,
    },
    "ProfilerHostDeinitialize": _HOST,
    "ProfilerHostGetBaseMetrics": {
        **_HOST,
        "metricType": c_int,
        "ppMetricNames": _NAMES,
        "numMetrics": c_size_t,
    },
    "ProfilerHostGetMetricProperties": {
        **_HOST,
        "pMetricName": c_char_p,
        "pDescription": c_char_p,
        "pHwUnit": c_char_p,
        "pDimUnit": c_char_p,
        "metricType": c_int,
    },
    "ProfilerHostConfigAddMetrics": {**_HOST, "ppMetricNames": _NAMES, "numMetrics": c_size_t},
    "ProfilerHostGetConfigImageSize": {**_HOST, "configImageSize": c_size_t},
    "ProfilerHostGetConfigImage": {**_HOST, "configImageSize": c_size_t, "pConfigImage": c_void_p},
    "ProfilerHostGetNumOfPasses": {
        "configImageSize": c_size_t,
        "pConfigImage": c_void_p,
        "numOfPasses": c_size_t,
    },
    "ProfilerHostEvaluateToGpuValues": {
        **_HOST,
        **_DATA,
        "rangeIndex": c_size_t,
        "ppMetricNames": _NAMES,
        "numMetrics": c_size_t,
        "pMetricValues": c_void_p,
    },
    "PmSamplingGetCounterAvailability": {
        "deviceIndex": c_size_t,
        "counterAvailabilityImageSize": c_size_t,
        "pCounterAvailabilityImage": c_void_p,
    },
    "PmSamplingEnable": {"deviceIndex": c_size_t, **_SAMPLER},
    "PmSamplingDisable": _SAMPLER,
    "PmSamplingSetConfig": {
        **_SAMPLER,
        "configSize": c_size_t,
        "pConfig": c_void_p,
        "hardwareBufferSize": c_size_t,
        "samplingInterval": c_uint64,
        "triggerMode": c_int,
    },
    "PmSamplingGetCounterDataSize": {
        **_SAMPLER,
        "pMetricNames": _NAMES,
        "numMetrics": c_size_t,
        "maxSamples": c_uint32,
        "counterDataSize": c_size_t,
    },
    "PmSamplingCounterDataImageInitialize": {
        **_SAMPLER,
        "counterDataSize": c_size_t,
        "pCounterData": c_void_p,
    },
    "PmSamplingStart": _SAMPLER,
    "PmSamplingStop": _SAMPLER,
    "PmSamplingDecodeData": {**_SAMPLER, **_DATA, "decodeStopReason": c_int, "overflow": c_uint8},
    "PmSamplingGetCounterDataInfo": {
        **_DATA,
        "numTotalSamples": c_size_t,
        "numPopulatedSamples": c_size_t,
        "numCompletedSamples": c_size_t,
    },
    "PmSamplingCounterDataGetSampleInfo": {
        **_SAMPLER,
        **_DATA,
        "sampleIndex": c_size_t,
        "startTimestamp": c_uint64,
        "endTimestamp": c_uint64,
    },
    "PCSamplingEnable": _CONTEXT,
    "PCSamplingDisable": _CONTEXT,
    "PCSamplingStart": _CONTEXT,
    "PCSamplingStop": _CONTEXT,
    "PCSamplingGetData": {**_CONTEXT, "pcSamplingData": c_void_p},
    "PCSamplingGetNumStallReasons": {**_CONTEXT, "numStallReasons": POINTER(c_size_t)},
    "PCSamplingGetStallReasons": {
        **_CONTEXT,
        "numStallReasons": c_size_t,
        "stallReasonIndex": POINTER(c_uint32),
        "stallReasons": _NAMES,
    },
    "PCSamplingSetConfigurationAttribute": {
        **_CONTEXT,
        "numAttributes": c_size_t,
        "pPCSamplingConfigurationInfo": c_void_p,
    },
}

STRUCTURES: dict[str, Any] = {
    name: type(
        name,
        (ctypes.Structure,),
        {"_fields_": [("structSize", c_size_t), ("pPriv", c_void_p), *fields.items()]},
    )
    for name, fields in _FIELDS.items()
}


class CuptiError(Exception):
    def __init__(self, function: str, status: str) -> None:
        super().__init__(f"cupti{function} failed with {status}")
        self.status = status.removeprefix("CUPTI_ERROR_")


def structure_size(structure: Any) -> int:
    """The size that CUPTI expects: to the end of the last field, without the padding after it."""
    last = getattr(structure, structure._fields_[-1][0])
    return int(last.offset + last.size)


def buffer(size: int) -> CharArray:
    """Zeroed memory with room after it, since later releases of CUPTI overrun what earlier ones fitted."""
    return (ctypes.c_char * size).from_buffer(bytearray(size + _PADDING_BYTES))


def names(metrics: Sequence[str]) -> "ctypes.Array[c_char_p]":
    return (c_char_p * len(metrics))(*(metric.encode(errors="replace") for metric in metrics))


class Cupti:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def __call__(self, function: str, **fields: object) -> Any:
        """Call `cupti<function>`, and return its structure with the outputs filled in."""
        structure = STRUCTURES[function]
        parameters = structure.from_buffer(buffer(ctypes.sizeof(structure)))
        for field, value in {"structSize": structure_size(structure), **fields}.items():
            setattr(parameters, field, value)
        if status := getattr(self._library, f"cupti{function}")(ctypes.byref(parameters)):
            name = c_char_p()
            self._library.cuptiGetResultString(status, ctypes.byref(name))
            raise CuptiError(function, name.value.decode() if name.value else f"error {status}")
        return parameters

    @property
    def version(self) -> int:
        version = ctypes.c_uint32()
        self._library.cuptiGetVersion(ctypes.byref(version))
        return version.value


def _candidates(newest_major: int) -> Iterator[str]:
    for major in range(newest_major, 11, -1):
        name = f"libcupti.so.{major}"
        folders = toolkits.folders("extras/CUPTI/lib64", "lib64", "lib")
        yield from (str(folder / name) for folder in folders if (folder / name).exists())
        yield name


def _open(name: str) -> ctypes.CDLL:
    # CUPTI opens these by their bare names, and crashes if the search path gives it another release's.
    for companion in ("libnvperf_host.so", "libnvperf_target.so"):
        if "/" in name and (beside := Path(name).with_name(companion)).exists():
            ctypes.CDLL(str(beside))
    return ctypes.CDLL(name)


@cache
def load(newest_major: int) -> Cupti:
    """The first CUPTI that has PM sampling and is not of a later CUDA generation than the driver."""
    chosen = os.environ.get("CLPROF_CUPTI")
    for candidate in [chosen] if chosen else _candidates(newest_major):
        try:
            library = _open(candidate)
        except OSError:
            continue
        if all(hasattr(library, f"cupti{function}") for function in _FIELDS):
            return Cupti(library)
    if chosen:
        raise CountersUnavailable(f"CLPROF_CUPTI names {chosen}, which is no CUPTI of CUDA 12.6 or later.")
    package = "'clprof[nvidia]'" if newest_major >= 13 else "'nvidia-cuda-cupti-cu12>=12.6'"
    raise CountersUnavailable(f"CUPTI of CUDA 12.6 or later was not found. Run `pip install {package}`.")
