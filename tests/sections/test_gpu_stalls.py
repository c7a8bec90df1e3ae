"""Stalls charged to their causes, on short pieces of NVIDIA's machine code with chosen samples."""

from collections import Counter
from dataclasses import replace

import pytest

from pyanalysis.profile.samples import Instruction, Sampling
from pyanalysis.sections.samples import stalls
from pyanalysis.sections.samples.bottleneck import gpu
from pyanalysis.sections.samples.sampled import Sampled
from tests.support.profiles import blank_profile

NO_SCOREBOARDS = 7 << 5 | 7 << 8


def charged(*rows):
    """Each row is an instruction's text and its samples. Its line is its number, from 1."""
    code = [
        Sampled(16 * index, text, "k.cl", index + 1, NO_SCOREBOARDS, Counter(samples))
        for index, (text, samples) in enumerate(rows)
    ]
    stalls.charge(code)
    return code


def bottleneck(code):
    total = sum(one.charged.total() for one in code)

    def shares(counts):
        return {reason: count / counts.total() for reason, count in counts.most_common() if count}

    listed = tuple(
        Instruction(
            one.address, one.text, one.file, one.line, one.charged.total() / total, shares(one.charged)
        )
        for one in code
    )
    whole = shares(sum((one.charged for one in code), Counter()))
    profile = blank_profile()
    sampling = Sampling("pc-sampling", "sass", total, 1, 1, 1, whole, None, None, "hardware")
    return gpu.find(replace(profile, machine_code=listed), sampling)


@pytest.mark.parametrize(
    ("text", "vendors", "reason"),
    [
        ("LDG.E R2, [R2.64]", "mio_throttle", "busy-global-memory"),
        ("LDS R2, [R2]", "mio_throttle", "busy-local-memory"),
        ("MUFU.RCP R2, R2", "mio_throttle", "busy-arithmetic"),
        ("RED.E.ADD [R2.64], R4", "lg_throttle", "atomic"),
        ("LDG.E R2, [R2.64]", "short_scoreboard", "dependency"),
        ("DADD R2, R2, R4", "long_scoreboard", "global-memory"),
        ("STL [R1], R2", "long_scoreboard", "global-memory"),
    ],
)
def test_a_stall_that_stays_on_its_instruction_names_no_memory_that_is_not_involved(text, vendors, reason):
    (one,) = charged((text, {vendors: 9}))
    assert one.charged == {reason: 9}


def test_a_barrier_at_the_top_of_a_loop_waits_for_the_work_below_it():
    found = bottleneck(
        charged(
            ("MOV R1, RZ", {"selected": 1}),
            ("BAR.SYNC 0x0", {}),
            ("@P1 BRA 0x50", {"barrier": 90}),
            ("FADD R2, R2, R3", {"wait": 8}),
            ("@P2 BRA 0x30", {"selected": 1}),
            ("@P3 BRA 0x10", {}),
            ("EXIT", {}),
        )
    )
    assert found.message.startswith("Waiting at the barrier at k.cl:2 for other waves' loop at k.cl:4: 90%")


def test_a_loop_that_holds_the_barrier_is_not_what_the_barrier_waits_for():
    found = bottleneck(
        charged(
            ("FADD R2, R2, R3", {"wait": 10}),
            ("BAR.SYNC 0x0", {}),
            ("@P3 BRA 0x0", {"barrier": 90}),
            ("EXIT", {}),
        )
    )
    assert "for other waves' work at k.cl:1" in found.message
