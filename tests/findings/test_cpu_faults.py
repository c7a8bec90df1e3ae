"""On a CPU, the first finding names the fault and its line, and the fixed twin gets none for it."""

from dataclasses import replace

import pytest

import pyanalysis
from pyanalysis.profile.occupancy import TailEffect
from pyanalysis.sections.occupancy.findings import too_few_work_groups
from pyanalysis.sections.samples.findings.cpu import cache_stride, work_group_size
from tests.findings.faults import FIXED_ITEMS, PRIME, findings_of, line_of, profile_of

CAUSES = {
    "counts": ("atomic-contention", "262,144 atomics take turns at 16 words of `out`"),
    "swaps": ("atomic-contention", "compare-and-swaps take turns at 1 word of `out`"),
    "rates": ("double-precision", "literals without an `f`"),
    "cubes": ("costly-operation", "`pow` with a small whole exponent"),
    "packs": ("costly-operation", "between `half` and `float` in software"),
    "table": ("private-memory", "it keeps `own` in memory"),
    "series": ("not-vectorised", "as one float8"),
    "scale": ("cache-stride", "moves on 16,384 bytes"),
}


@pytest.mark.parametrize("kernel", CAUSES)
def test_the_first_finding_names_the_cause_and_its_line(faults, kernel):
    rule, words = CAUSES[kernel]
    first = findings_of(faults, kernel)[0]
    assert (first.id, first.line, first.applies_to) == (rule, line_of(kernel), "device")
    assert words in first.message
    assert first.estimated_saving_ns > 0


@pytest.mark.parametrize("kernel", sorted(CAUSES.keys() - {"swaps", "packs"}))
def test_the_fixed_twin_is_told_neither_of_its_fault_nor_to_pad_its_counters(faults, kernel):
    assert profile_of(faults, kernel, FIXED_ITEMS).lines
    found = {one.id for one in findings_of(faults, kernel, FIXED_ITEMS)}
    assert found.isdisjoint({CAUSES[kernel][0], "bank-conflict"})


def test_a_prime_range_that_the_driver_cuts_into_single_work_items_is_told_to_round_up(faults):
    (finding,) = work_group_size(profile_of(faults, "prime", PRIME))
    assert "cuts the range into 131,071 work-groups of 1 work-item" in finding.evidence
    assert "round the global size up" in finding.change
    assert not list(work_group_size(profile_of(faults, "prime", PRIME + 1)))


@pytest.mark.parametrize(("source", "words"), [("application", "make them smaller"), ("probed", "pass a")])
def test_only_who_chose_a_local_size_is_told_to_make_it_smaller(faults, source, words):
    alone = TailEffect(1, 2, 2, 1, 1, 0.5, "too-few-work-groups", "")
    profile = replace(profile_of(faults, "series"), rounds=alone, local_size_source=source)
    (finding,) = too_few_work_groups(profile)
    assert words in finding.change


def test_smaller_groups_are_no_advice_where_every_unit_has_about_as_many(faults):
    half_full = TailEffect(1000, 132, 2112, 1, 1000, 0.47, "too-few-work-groups", "")
    (finding,) = too_few_work_groups(replace(profile_of(faults, "series"), rounds=half_full))
    assert "smaller" not in finding.change


def test_a_wide_access_is_told_to_take_only_the_neighbours_that_share_its_cache_line(faults):
    profile = profile_of(faults, "scale")
    wide = tuple(replace(one, width_bytes=16) for one in profile.lines)
    (finding,) = cache_stride(replace(profile, lines=wide))
    assert "4 neighbours in each trip" in finding.change


def test_a_loop_with_a_barrier_has_no_stride_since_neighbours_take_turns_in_it(faults):
    profile, line = profile_of(faults, "scale"), line_of("scale")
    sources = {
        file: (*lines[: line - 1], f"{lines[line - 1].partition('//')[0]} barrier(1);", *lines[line:])
        for file, lines in profile.sources.items()
    }
    assert list(cache_stride(profile))
    assert not list(cache_stride(replace(profile, sources=sources)))


def test_a_gpus_advice_to_undo_a_cpus_fix_stands_apart_with_no_time(faults):
    (finding,) = (one for one in findings_of(faults, "scale", FIXED_ITEMS) if one.id == "uncoalesced-access")
    assert (finding.applies_to, finding.estimated_saving_ns) == ("sm_90", None)
    own, modelled = pyanalysis.to_text(faults, everything=True).split("\nFindings for sm_90")
    assert ("cache-stride" in own, "uncoalesced-access" in own) == (True, False)
    assert ("uncoalesced-access" in modelled, "~" in modelled) == (True, False)


def test_a_sum_in_memory_is_a_gpus_finding_until_its_pointers_are_restricted(faults):
    (finding,) = findings_of(faults, "filter")
    assert (finding.id, finding.line, finding.applies_to) == ("possible-aliasing", line_of("filter"), "sm_90")
    assert findings_of(faults, "filter", FIXED_ITEMS) == []


def test_a_table_read_at_random_gets_no_advice_that_no_layout_could_follow(faults):
    assert max(one.bank_conflict_ways or 0 for one in profile_of(faults, "lookup", FIXED_ITEMS).lines) > 2.5
    assert findings_of(faults, "lookup") == findings_of(faults, "lookup", FIXED_ITEMS) == []


def test_no_kernel_is_promised_more_than_its_time(faults):
    for kernel in faults.kernels:
        own = (one for one in faults.findings if one.kernel_id == kernel.id)
        assert sum(one.estimated_saving_ns or 0 for one in own) <= kernel.device_ns
