"""Objects shared with OpenGL, USM, SPIR-V, and state that no checkpoint can hold."""

import struct

import numpy as np
import pytest

from tests import icd
from tests.replay.helper import (
    HOSTS,
    all_checkpoints,
    checkpointed,
    recorded_unnoticed,
    replay_plainly,
    snapshot,
)
from tests.support import clprof, compile_c


def unusual(*words):
    return [compile_c(HOSTS / "unusual.c"), *words]


def replayed(trace, command, *flags, env=None):
    recorded_unnoticed(trace, command, env=env)
    replay_plainly(trace, "--all", *flags, env=env)
    (checkpoint,) = all_checkpoints(trace)
    return checkpoint


def test_objects_shared_with_opengl_are_updated_once_a_frame_and_replay_as_plain_ones(tmp_path):
    host = compile_c(HOSTS / "shared_gl.c", flags=icd.HOST_FLAGS)
    recorded = checkpointed(
        tmp_path / "trace", [host], "--launch-skip", "4", "--launch-count", "2", env=icd.environment()
    )
    assert recorded.stdout == "5 5\n"
    replay_plainly(tmp_path / "trace")
    buffer, texture = all_checkpoints(tmp_path / "trace")
    for moment, frames in (("before", 2), ("after", 3)):
        assert set(np.frombuffer(snapshot(buffer, moment), np.int32)) == {frames}
        assert set(np.frombuffer(snapshot(texture, moment), np.float32)) == {frames}
    assert (buffer.status().status, texture.status().status) == ("identical", "identical")


def test_usm_pointer_into_the_middle_of_a_block_replays_identical(tmp_path, current_pocl):
    checkpoint = replayed(tmp_path / "trace", unusual("usm"), env=current_pocl)
    assert checkpoint.arguments[0].offset == 20
    assert checkpoint.status().status == "identical"


def spirv_module():
    """`kernel void k(global int *a) { *a = 42; }`, an instruction a line. The 42 has SpecId 7."""
    void, integer, pointer, signature, answer, function, argument, label, bound = range(1, 10)
    instructions = [
        (17, 4),  # OpCapability Addresses
        (17, 6),  # OpCapability Kernel
        (14, 2, 2),  # OpMemoryModel Physical64 OpenCL
        (15, 6, function, ord("k")),  # OpEntryPoint Kernel
        (71, answer, 1, 7),  # OpDecorate SpecId
        (19, void),
        (21, integer, 32, 0),
        (32, pointer, 5, integer),  # CrossWorkgroup
        (33, signature, void, pointer),
        (50, integer, answer, 42),  # OpSpecConstant
        (54, void, function, 0, signature),
        (55, pointer, argument),
        (248, label),
        (62, argument, answer),  # OpStore
        (253,),
        (56,),
    ]
    words = [0x07230203, 0x10000, 0, bound, 0]
    for opcode, *operands in instructions:
        words += [opcode | (len(operands) + 1) << 16, *operands]
    return struct.pack(f"{len(words)}I", *words)


def test_spirv_replays_with_a_time_and_says_how_to_get_lines(tmp_path, current_pocl):
    (tmp_path / "k.spv").write_bytes(spirv_module())
    checkpointed(tmp_path / "trace", unusual("spirv", tmp_path / "k.spv"), env=current_pocl)
    clprof("replay", tmp_path / "trace", env=current_pocl)
    (checkpoint,) = all_checkpoints(tmp_path / "trace")
    assert checkpoint.status().status == "identical"
    assert "build it from OpenCL C" in checkpoint.status("accesses").reason
    assert min(checkpoint.timing_passes_ns()) > 0


def test_each_specialisation_of_one_spirv_module_is_a_kernel_and_replays_identical(tmp_path, current_pocl):
    (tmp_path / "k.spv").write_bytes(spirv_module())
    command = unusual("specialised", tmp_path / "k.spv")
    assert checkpointed(tmp_path / "trace", command, env=current_pocl).stdout == "6 255\n"
    replay_plainly(tmp_path / "trace", env=current_pocl)
    found = all_checkpoints(tmp_path / "trace")
    assert [np.frombuffer(snapshot(one, "after"), np.int32)[0] for one in found] == [5, 6]
    assert [one.status().status for one in found] == ["identical", "identical"]
    assert len({one.kernel.id for one in found}) == 2


def test_kernel_with_a_program_scope_variable_is_skipped_and_gets_no_time(tmp_path, current_pocl):
    checkpoint = replayed(tmp_path / "trace", unusual("program_variable"), env=current_pocl)
    assert checkpoint.status().status == "skipped"
    assert "program-scope variables" in checkpoint.status().reason
    assert checkpoint.timing_passes_ns() == []


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ("talk_with_atomics", "the host may talk to the running kernel"),
        ("talk", "the host could change its shared memory while it ran"),
        ("listed_pointers", "clSetKernelExecInfo"),
    ],
)
def test_kernel_that_depends_on_more_than_its_arguments_is_skipped(tmp_path, scenario, reason):
    timing = replayed(tmp_path / "trace", unusual(scenario), "--time-limit", "1").status()
    assert timing.status == "skipped"
    assert reason in timing.reason


@pytest.mark.parametrize(("scenario", "reason"), [("pipe", "is a pipe"), ("queue", "is a device queue")])
def test_kernel_with_a_pipe_or_a_device_queue_is_skipped(tmp_path, scenario, reason):
    recorded_unnoticed(tmp_path / "trace", unusual(scenario), env=icd.environment())
    (checkpoint,) = all_checkpoints(tmp_path / "trace")
    assert f"argument 0 {reason}" in checkpoint.status().reason


def test_launch_recorded_on_one_driver_replays_on_another(tmp_path, current_pocl):
    checkpointed(tmp_path / "trace", unusual("usm"), env=current_pocl)
    replay_plainly(tmp_path / "trace")
    timing = all_checkpoints(tmp_path / "trace")[0].status()
    assert (timing.status, timing.same_device) == ("identical", False)
