"""The vendors' extensions are logged and timed, and their memory is replayed or skipped with its reason."""

import pytest

from tests import icd
from tests.cases.harness import case, timed, unnoticed
from tests.replay.helper import all_checkpoints, replay_plainly


def recorded(trace, *words, env=None, flags=()):
    """Each case prints 42 where its kernel saw the right memory."""
    result = unnoticed(trace, case("vendors", *words), "--checkpoint", *flags, env=env or icd.environment())
    assert result.stdout.endswith(" = 42\n")
    return result.process


def transfers(process):
    return [(command["kind"], command["bytes"]) for command in timed(process.commands)]


def replayed(trace):
    """On plain PoCL, which has none of the extensions."""
    replay_plainly(trace)
    (checkpoint,) = all_checkpoints(trace)
    return checkpoint.status().status


def reason_for_skipping(trace):
    (checkpoint,) = all_checkpoints(trace)
    assert checkpoint.status().status == "skipped"
    return checkpoint.status().reason


@pytest.mark.parametrize(
    "words", [("imported", "clImportMemoryARM"), ("intel_image",)], ids=lambda one: one[0]
)
def test_memory_from_a_vendors_own_function_replays_identical(trace, words):
    recorded(trace, *words)
    assert replayed(trace) == "identical"


def test_video_surface_is_timed_as_it_is_handed_over_and_replays_identical(trace):
    process = recorded(trace, "video_surface")
    assert [command["function"] for command in timed(process.commands)][:3] == [
        "clEnqueueAcquireVA_APIMediaSurfacesINTEL",
        "clEnqueueNDRangeKernel",
        "clEnqueueReleaseVA_APIMediaSurfacesINTEL",
    ]
    assert replayed(trace) == "identical"


@pytest.mark.parametrize("method", ["layer", "icd", "preload"])
def test_memory_from_an_unknown_function_is_not_taken_for_a_number(trace, method):
    recorded(trace, "imported", "clImportMemoryTEST", flags=("--inject", method))
    assert "argument 0 is an object that was made by a call" in reason_for_skipping(trace)


def test_arms_svm_is_logged_with_bytes_and_direction(trace):
    assert transfers(recorded(trace, "arm_svm")) == [
        ("host-to-device", 256),
        ("fill", 32),
        ("launch", None),
        ("map", 16),
        ("unmap", 16),
    ]
    assert "Arm's own SVM" in reason_for_skipping(trace)


def test_unified_svm_gets_its_direction_from_its_type_and_replays_identical(trace):
    process = recorded(trace, "unified_svm")
    assert transfers(process) == [("host-to-device", 256), ("launch", None), ("device-to-host", 16)]
    assert process.call_counts["clSVMFreeWithPropertiesKHR"] == 2
    assert replayed(trace) == "identical"


def test_launch_with_a_buffers_device_address_is_timed_and_says_why_it_is_not_replayed(trace, current_pocl):
    process = recorded(trace, "device_address", env=current_pocl)
    assert process.call_counts["clSetKernelArgDevicePointerEXT"] == 1
    assert len(timed(process.launches)) == 1
    assert "device address" in reason_for_skipping(trace)


def test_updated_command_buffer_is_timed_at_each_submission(trace, current_pocl):
    result = unnoticed(trace, case("vendors", "mutable_dispatch"), env=current_pocl)
    process = result.process
    assert result.stdout == "first_of(buffer) = 1\n"
    assert process.call_counts["clUpdateMutableCommandsKHR"] == 1
    assert [kind for kind, _ in transfers(process)] == ["command-buffer"] * 2 + ["device-to-host"]


def test_remapped_command_buffer_is_timed_on_its_new_queue(trace, current_pocl):
    process = unnoticed(trace, case("vendors", "remapped"), env=current_pocl).process
    submission, read = timed(process.commands)
    assert (submission["kind"], submission["queue"]) == ("command-buffer", read["queue"])
