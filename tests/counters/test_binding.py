"""The run-time binding against NVIDIA's own headers and library."""

import ctypes
import re

import pytest

from pyanalysis.counters.nvidia import cupti, pc_sampling, refusals
from pyanalysis.counters.source import CountersUnavailable
from pyanalysis.cuda import driver, memory, runner
from pyanalysis.opencl import queries
from tests.support import run
from tests.support.nvidia_wheels import include_folder

HEADERS = tuple(
    f"cupti_{name}.h" for name in ("pmsampling", "pcsampling", "profiler_host", "profiler_target", "target")
)
CONSTANTS = {
    "CUPTI_PROFILER_TYPE_PM_SAMPLING": cupti.PM_SAMPLING,
    "CUPTI_METRIC_TYPE_COUNTER": cupti.COUNTER,
    "CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL": cupti.SYSCLK_INTERVAL,
    "CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL": cupti.TIME_INTERVAL,
    "CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL": cupti.COUNTER_DATA_FULL,
    "CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE": driver._L2_CACHE_SIZE,
    "CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS": pc_sampling.CONTINUOUS,
    "CUPTI_STALL_REASON_STRING_SIZE": pc_sampling.STALL_REASON_STRING_SIZE,
    **{
        f"CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_{name}": getattr(pc_sampling, name)
        for name in (
            "SAMPLING_PERIOD",
            "STALL_REASON",
            "HARDWARE_BUFFER_SIZE",
            "COLLECTION_MODE",
            "ENABLE_START_STOP_CONTROL",
            "SAMPLING_DATA_BUFFER",
            "WORKER_THREAD_PERIODIC_SLEEP_SPAN",
        )
    },
    **{f"CU_{name}": value for name, value in vars(runner).items() if name.startswith("JIT_")},
    "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES": runner.MAX_DYNAMIC_SHARED_SIZE_BYTES,
    "CU_TR_ADDRESS_MODE_CLAMP": memory.CLAMP_TO_EDGE,
    "CU_TRSF_READ_AS_INTEGER": memory.READ_AS_INTEGER,
    "CU_TRSF_NORMALIZED_COORDINATES": memory.NORMALIZED_COORDINATES,
    "CUDA_ARRAY3D_LAYERED": memory.LAYERED,
    "CUDA_ARRAY3D_SURFACE_LDST": memory.SURFACE,
    "CU_RESOURCE_TYPE_ARRAY": memory.ARRAY_RESOURCE,
    "CU_RESOURCE_TYPE_LINEAR": memory.LINEAR_RESOURCE,
    "CU_RESOURCE_TYPE_PITCH2D": memory.PITCHED_RESOURCE,
    "CU_MEMORYTYPE_DEVICE": memory.DEVICE_MEMORY,
    "CU_MEMORYTYPE_ARRAY": memory.ARRAY_MEMORY,
}
STRUCTURES = {
    "CUpti_PCSamplingConfigurationInfo": pc_sampling.ATTRIBUTE,
    "CUpti_PCSamplingStallReason": pc_sampling.STALL,
    "CUpti_PCSamplingPCData": pc_sampling.PC_DATA,
    "CUpti_PCSamplingData": pc_sampling.DATA,
    "CUDA_ARRAY3D_DESCRIPTOR": memory.ARRAY_DESCRIPTOR,
    "CUDA_RESOURCE_DESC": memory.RESOURCE_DESC,
    "CUDA_TEXTURE_DESC": memory.TEXTURE_DESC,
    "CUDA_MEMCPY3D": memory.MEMCPY3D,
}
THEIR_NAMES = {
    "srcReserved": "reserved0",
    "dstReserved": "reserved1",
    **{name: f"res.pitch2D.{name}" for name, _ in memory.RESOURCE_DESC._fields_[1:]},
}


def layout(theirs, structure, names):
    for name, kind in structure._fields_:
        if name != "rest":
            yield f"offsetof({theirs}, {names.get(name, name)}) == {getattr(structure, name).offset}"
            yield f"sizeof({theirs}::{names.get(name, name)}) == {ctypes.sizeof(kind)}"


def test_structures_constants_and_errors_are_those_of_the_headers():
    folders = [
        include_folder("nvidia-cuda-cupti", HEADERS[0]),
        include_folder("nvidia-cuda-runtime", "cuda.h"),
    ]
    declarations = "".join((folders[0] / header).read_text() for header in HEADERS)
    claims = [f"{name} == {value}" for name, value in CONSTANTS.items()]
    claims += [f"CUPTI_ERROR_{status} != 0" for status in refusals._REASONS]
    for function, structure in cupti.STRUCTURES.items():
        theirs = re.search(rf"CUPTIAPI cupti{function}\(\s*(\w+)", declarations)[1]
        # Later releases add fields at the end.
        is_pc = function.startswith("PCSampling")
        claims.append(f"{theirs}{'Size' if is_pc else '_STRUCT_SIZE'} >= {cupti.structure_size(structure)}")
        claims += layout(theirs, structure, {"structSize": "size"} if is_pc else {})
    for theirs, structure in STRUCTURES.items():
        claims += [f"sizeof({theirs}) == {ctypes.sizeof(structure)}", *layout(theirs, structure, THEIR_NAMES)]
    source = [f"#include <{header}>" for header in HEADERS] + [f"static_assert({claim});" for claim in claims]
    flags = [f"-isystem{folder}" for folder in folders]
    run(["c++", "-std=c++17", "-fsyntax-only", *flags, "-xc++", "-"], input="\n".join(source))
    assert len(claims) > 200


def test_raw_queries_reach_the_devices_own_driver(device):
    device_name = 0x102B
    assert queries.raw_device_info(device, device_name, 256).rstrip(b"\0").decode() == device.name
    assert queries.raw_device_info(device, 0x7FFF, 16) is None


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
    assert "NVreg_RestrictProfilingToAdminUsers=0" in refusals.explain(refusal)
