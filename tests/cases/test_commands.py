"""Each enqueue is one command, with its direction, its bytes and its kernel."""

import pyanalysis
from tests.cases.harness import case, timed, unnoticed


def described(process):
    return [
        (one["function"].removeprefix("clEnqueue"), one["kind"], one["bytes"]) for one in process.commands
    ]


def test_buffer_commands_have_their_bytes_and_direction(trace, each_platform):
    process = unnoticed(trace, case("commands", "buffers")).process
    assert described(process) == [
        ("WriteBuffer", "host-to-device", 100),
        ("ReadBuffer", "device-to-host", 60),
        ("CopyBuffer", "device-to-device", 24),
        ("WriteBufferRect", "host-to-device", 8 * 3 * 2),
        ("ReadBufferRect", "device-to-host", 8 * 3 * 2),
        ("CopyBufferRect", "device-to-device", 8 * 3 * 2),
        ("FillBuffer", "fill", 40),
        ("MapBuffer", "map", 32),
        ("UnmapMemObject", "unmap", 32),
        ("MigrateMemObjects", "migrate", 2 * 256),
        ("NDRangeKernel", "launch", None),
        ("Task", "launch", None),
        ("Marker", "marker", None),
        ("MarkerWithWaitList", "marker", None),
        ("BarrierWithWaitList", "marker", None),
        ("Barrier", "marker", None),
    ]
    assert {command["outcome"] for command in process.commands[:-1]} == {"completed"}
    assert len(timed(process.commands[:7])) == 7


def test_image_commands_count_whole_pixels(trace, each_platform):
    assert described(unnoticed(trace, case("commands", "images")).process) == [
        ("WriteImage", "host-to-device", 6 * 16),
        ("ReadImage", "device-to-host", 6 * 4),
        ("CopyImage", "device-to-device", 6 * 16),
        ("CopyImageToBuffer", "device-to-device", 6 * 16),
        ("CopyBufferToImage", "device-to-device", 6 * 4),
        ("FillImage", "fill", 6 * 16),
        ("MapImage", "map", 6 * 4),
        ("UnmapMemObject", "unmap", 6 * 4),
    ]


def test_svm_copies_take_their_direction_from_their_pointers(trace):
    process = unnoticed(trace, case("commands", "shared_memory")).process
    assert described(process) == [
        ("SVMMemcpy", "host-to-device", 100),
        ("SVMMemcpy", "device-to-host", 60),
        ("SVMMemcpy", "device-to-device", 24),
        ("SVMMemFill", "fill", 40),
        ("SVMMap", "map", 32),
        ("SVMUnmap", "unmap", 32),
        ("SVMMigrateMem", "migrate", 128),
        ("SVMFree", "other", None),
    ]
    assert {command["outcome"] for command in process.commands} == {"completed"}


def test_native_kernel_is_a_timed_command(trace):
    process = unnoticed(trace, case("commands", "native_kernel")).process
    assert [command["function"] for command in timed(process.commands)] == ["clEnqueueNativeKernel"]


def test_clones_and_reused_handles_keep_their_names_and_queues(trace, flags, each_platform):
    recorded = unnoticed(trace, case("commands", "kernels"), *flags)
    (process,) = pyanalysis.open(trace).processes
    shapes = process.shapes({launch["shape"] for launch in recorded.process.launches})
    queues = sorted(process.queue_devices)
    logged = [
        f"{process.kernel(shapes[launch['shape']].kernel, None).name} {queues.index(launch['queue'])}"
        for launch in recorded.process.launches
    ]
    assert len(logged) == 22
    assert logged == recorded.stdout.splitlines()
