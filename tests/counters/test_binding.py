"""The run-time binding against NVIDIA's own headers and library."""

import ctypes
import re

import pytest

from pyanalysis.counters.nvidia import cupti, sampler
from pyanalysis.counters.source import CountersUnavailable
from pyanalysis.cuda import driver
from tests.support import run
from tests.support.nvidia_wheels import include_folder

HEADERS = ("cupti_pmsampling.h", "cupti_profiler_host.h", "cupti_profiler_target.h", "cupti_target.h")
CONSTANTS = {
    "CUPTI_PROFILER_TYPE_PM_SAMPLING": cupti.PM_SAMPLING,
    "CUPTI_METRIC_TYPE_COUNTER": cupti.COUNTER,
    "CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL": cupti.SYSCLK_INTERVAL,
    "CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL": cupti.TIME_INTERVAL,
    "CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL": cupti.COUNTER_DATA_FULL,
    "CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE": driver._L2_CACHE_SIZE,
}


def test_structures_constants_and_errors_are_those_of_the_headers():
    folders = [
        include_folder("nvidia-cuda-cupti", HEADERS[0]),
        include_folder("nvidia-cuda-runtime", "cuda.h"),
    ]
    declarations = "".join((folders[0] / header).read_text() for header in HEADERS)
    claims = [f"{name} == {value}" for name, value in CONSTANTS.items()]
    claims += [f"CUPTI_ERROR_{status} != 0" for status in sampler._REASONS]
    for function, structure in cupti.STRUCTURES.items():
        theirs = re.search(rf"CUPTIAPI cupti{function}\(\s*(\w+)", declarations)[1]
        # Later releases add fields at the end.
        claims.append(f"{theirs}_STRUCT_SIZE >= {cupti.structure_size(structure)}")
        for name, kind in structure._fields_:
            claims.append(f"offsetof({theirs}, {name}) == {getattr(structure, name).offset}")
            claims.append(f"sizeof({theirs}::{name}) == {ctypes.sizeof(kind)}")
    source = [f"#include <{header}>" for header in HEADERS] + [f"static_assert({claim});" for claim in claims]
    flags = [f"-isystem{folder}" for folder in folders]
    run(["c++", "-std=c++17", "-fsyntax-only", *flags, "-xc++", "-"], input="\n".join(source))
    assert len(claims) > 200


def test_raw_queries_reach_the_devices_own_driver(device):
    device_name = 0x102B
    assert driver.raw_device_info(device, device_name, 256).rstrip(b"\0").decode() == device.name
    assert driver.raw_device_info(device, 0x7FFF, 16) is None


def test_a_failed_call_names_the_function_and_the_error():
    with pytest.raises(cupti.CuptiError, match="cuptiProfilerHostInitialize failed with CUPTI_ERROR_"):
        cupti.load(13)("ProfilerHostInitialize", profilerType=cupti.PM_SAMPLING, pChipName=b"GK104")


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [("libm.so.6", "CLPROF_CUPTI names libm"), ("/absent.so", "absent"), ("", "pip install")],
)
def test_a_missing_or_wrong_library_gets_one_sentence(monkeypatch, chosen, cause):
    monkeypatch.setenv("CLPROF_CUPTI", chosen)
    with pytest.raises(CountersUnavailable, match=cause):
        cupti.load(11)


def test_a_refusal_for_want_of_permission_says_how_to_get_it():
    refusal = cupti.CuptiError("PmSamplingEnable", "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES")
    assert "NVreg_RestrictProfilingToAdminUsers=0" in sampler.explain(refusal)
