import random
import re

import msgpack
import pytest

from pyanalysis.trace import arguments
from pyanalysis.trace.arguments import Address, EventId, ObjectId, Truncated
from tests.cases.harness import Recorded
from tests.layer.hosts import case
from tests.support import clprof, record


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    trace = tmp_path_factory.mktemp("calls") / "trace"
    record(trace, case("arguments"))
    return trace


def listed(trace, *flags):
    lines = clprof("calls", trace, *flags).stdout.splitlines()
    return [re.fullmatch(r" *\d+\.\d{6} \[\d+\] (.*) <[^<]+>", line)[1] for line in lines]


@pytest.fixture(scope="module")
def listing(recorded):
    return [re.sub(r"0x[0-9a-f]{10,}", "ADDRESS", line) for line in listed(recorded)]


@pytest.mark.parametrize(
    "line",
    [
        "clCreateBuffer(context#3, CL_MEM_READ_ONLY|CL_MEM_COPY_HOST_PTR, 256, ADDRESS, NULL) = buffer#8",
        "clCreateSubBuffer(buffer#8, 0, CL_BUFFER_CREATE_TYPE_REGION, {origin=128, size=64}, [CL_SUCCESS])"
        " = buffer#9",
        "clCreateCommandQueueWithProperties(context#3, device#2,"
        " {CL_QUEUE_PROPERTIES=CL_QUEUE_PROFILING_ENABLE}, NULL) = queue#10",
        "clCreateImage(context#3, CL_MEM_READ_WRITE, {CL_RGBA, CL_FLOAT},"
        " {type=CL_MEM_OBJECT_IMAGE2D, width=4, height=2}, NULL, NULL) = image#11",
        "clSetKernelArg(kernel#7<add>, 0, 8, buffer#6) = CL_SUCCESS",
        "clSetKernelArg(kernel#7<add>, 1, 4, 1) = CL_SUCCESS",
        "clSetKernelArg(kernel#7<add>, 1, 4, 0x3fc00000 /* 1.5f or 1069547520 */) = CL_SUCCESS",
        'clGetKernelInfo(kernel#7<add>, CL_KERNEL_FUNCTION_NAME, 32, "add", [4]) = CL_SUCCESS',
        "clGetKernelInfo(kernel#7<add>, CL_KERNEL_CONTEXT, 32, [context#3], NULL) = CL_SUCCESS",
        "clEnqueueNDRangeKernel(queue#4, kernel#7<add>, 1, NULL, [64], [8], 0, NULL, [event#1]) = CL_SUCCESS",
        "clEnqueueMarkerWithWaitList(queue#4, 1, [event#1], [event#2]) = CL_SUCCESS",
        r'clCreateKernel(program#5, "no\x1b[31m\xff\"such", [CL_INVALID_KERNEL_NAME])'
        " = NULL CL_INVALID_KERNEL_NAME",
        "clSetKernelArg(kernel#7<add>, 7, 1073741824, 0x8) = CL_INVALID_ARG_INDEX",
        "clFinish(NULL) = CL_INVALID_COMMAND_QUEUE",
    ],
)
def test_call_is_shown_as_it_was_made(listing, line):
    assert line in listing


def test_long_array_is_cut_and_says_so(listing):
    (wait,) = [line for line in listing if line.startswith("clWaitForEvents")]
    assert wait.endswith("event#2]... /* 1,500 in all */) = CL_SUCCESS")


def test_filters_choose_errors_functions_and_threads(recorded):
    names = [line.partition("(")[0] for line in listed(recorded, "--errors")]
    assert names == ["clCreateKernel", "clSetKernelArg", "clCreateBuffer", "clFinish"]
    assert listed(recorded, "-f", "clfin*", "--names") == [
        "clFinish(command_queue=NULL) = CL_INVALID_COMMAND_QUEUE"
    ]
    nothing = clprof("calls", recorded, "--thread", 1)
    assert (nothing.stdout, nothing.stderr.splitlines()[0]) == ("", "clprof: no call matches.")


def test_released_encoding_still_unpacks():
    packed = bytes.fromhex(
        "d40107 01 cd0100 c0 92d40205d5020100 d703000000007f000010 8105c4026869 d2ffffffe2"
    )
    wanted = [
        ObjectId(7),
        1,
        256,
        None,
        (EventId(5), EventId(256)),
        Address(0x7F000010),
        Truncated(b"hi", 5),
        -30,
    ]
    assert arguments.unpack(packed) == wanted


def test_damaged_arguments_are_refused_and_nothing_worse():
    generator = random.Random(1)
    refused = 0
    for _ in range(3000):
        try:
            arguments.unpack(generator.randbytes(generator.randrange(1, 24)))
        except arguments.DamagedArgumentsError:
            refused += 1
    assert refused > 1000


def test_rows_of_every_size_come_back_whole(trace):
    record(trace, case("sizes"))
    calls = [call for call in Recorded(trace).process.calls if "Extension" in call["function"]]
    assert len(calls) == 60000
    for index, call in enumerate(calls):
        length = index * 7 % 6000 if index // 5000 % 2 and index % 3 == 0 else index % 5
        unpacker = msgpack.Unpacker(strict_map_key=False, read_size=8192)
        unpacker.feed(call["arguments"])
        _, name, returned = unpacker
        text = bytes([97 + index % 26]) * min(length, 4096)
        assert (name, returned) == (text if length <= 4096 else {length: text}, None)
