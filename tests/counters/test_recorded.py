"""Collection and derivation on samples that record_samples.py took from an H100."""

import json
import lzma
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

from pyanalysis.counters.nvidia import samples
from pyanalysis.counters.source import CountersUnavailable, PassPlan
from pyanalysis.profile.accesses import BankFigures, CoalescingFigures
from pyanalysis.sections.counters import collect
from pyanalysis.sections.counters.analysis import compare, counter_notes, hardware_figures, raw_counters
from pyanalysis.sections.counters.tables import COUNTER_PASSES
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import write_table
from tests.support import opencl_device
from tests.support.profiles import blank_profile

RECORDED = json.loads(lzma.decompress(Path(__file__).with_name("recorded.json.xz").read_bytes()))
LAUNCHES = RECORDED["launches"]
WAVES = 2**19


def samples_of(one):
    values = {name: np.array(series) for name, series in one["values"].items()}
    times = (np.array(one[key], np.int64) for key in ("start_ns", "end_ns"))
    return samples.Samples(*times, values, one["interval_ns"], one["overflowed"])


class Playback:
    """A counter source that gives recorded passes in turn, and the replay that goes with it."""

    name, chip, cache_bytes = "playback", RECORDED["chip"], 1 << 16

    def __init__(self, passes, matches=True):
        self.waiting, self.matches, self.expectations = list(passes), matches, []

    def plan(self, selection):
        return PassPlan(tuple(dict.fromkeys(tuple(one["counters"]) for one in self.waiting)))

    @contextmanager
    def counting(self, counters, expected_ns):
        self.current = self.waiting.pop(0)
        self.expectations.append(expected_ns)
        yield SimpleNamespace(
            window=nullcontext,
            reading=lambda device_ns: samples.total(samples_of(self.current), counters, device_ns),
        )

    def run(self, window):
        with window:
            return SimpleNamespace(device_ns=self.current["device_ns"], matches=self.matches)


@pytest.fixture(scope="module")
def queue():
    return cl.CommandQueue(cl.Context([opencl_device()]))


@pytest.fixture
def collected(queue, tmp_path):
    def collect_from(source):
        rows = collect.Rows()
        collect.read_passes(source, queue, source.run, ["full"], 60_000, rows)
        for spec, table in rows.tables().items():
            write_table(tmp_path, spec, table)
        return TableFolder(tmp_path)

    return collect_from


def test_a_copy_gives_what_nsight_compute_reads_from_its_cuda_twin(collected):
    folder = collected(Playback(LAUNCHES["copy"]))
    found = hardware_figures(folder)
    assert (found.global_sectors, found.instructions, found.bank_conflicts) == (8 * WAVES, 24 * WAVES, 0)
    assert found.dram_bytes_read == pytest.approx(67_117_568, rel=0.01)
    assert found.dram_bytes_written == pytest.approx(50_305_536, rel=0.05)
    assert found.l2_bytes == pytest.approx(32 * 6_396_041, rel=0.03)
    assert (found.achieved_occupancy, found.l2_hit_rate) == pytest.approx((0.7217, 0.5008), abs=0.02)
    assert found.l2_hit_rate_corrected
    assert (found.l1_hit_rate, found.active_lane_fraction, found.private_sectors) == (0, 1, 0)
    # Four schedulers on each of 132 SMs at 1.98 GHz.
    assert found.pipes["issue"] == pytest.approx(24 * WAVES / (528 * 1.98 * found.device_ns), rel=0.15)
    assert (found.cache_state, found.disturbed, counter_notes(folder)) == ("flushed", False, [])
    assert raw_counters(folder)["l1tex__t_sectors.sum"] == 8 * WAVES


@pytest.mark.parametrize(("matches", "status"), [(True, "measured"), (False, "partial")])
def test_counts_of_a_pass_with_a_wrong_output_are_no_whole_result(queue, monkeypatch, matches, status):
    source = Playback(LAUNCHES["copy"], matches)
    monkeypatch.setattr(collect, "source_for", lambda _: source)
    assert collect.measure(queue, source.run, "full", 60_000).status == status


def test_a_launch_of_microseconds_is_cut_out_of_its_surroundings(collected):
    found = hardware_figures(collected(Playback(LAUNCHES["tiny"])))
    assert (found.global_sectors, found.instructions) == (64, 192)
    assert found.dram_bytes_read < 20_000


def test_idle_lanes_and_the_busiest_pipe_are_seen(collected):
    found = hardware_figures(collected(Playback(LAUNCHES["half of the lanes"])))
    assert found.active_lane_fraction == pytest.approx(0.5, abs=0.01)
    assert 0.85 < found.issue_fraction == found.pipes["double"] <= 1


def test_private_memory_is_not_taken_for_global(collected):
    found = hardware_figures(collected(Playback(LAUNCHES["private array"])))
    # 32,768 waves each move four sectors for a load and a store, and for 16 private stores and a load.
    assert (found.global_sectors, found.private_sectors) == (32_768 * 8, 32_768 * 4 * 17)


def modelled(load_sectors, load_efficiency, conflicts):
    coalescing = CoalescingFigures(
        "sm_90", load_efficiency, 1.0, load_sectors, 4 * WAVES, WAVES, WAVES, "sector", 32, False
    )
    return blank_profile(coalescing=coalescing, banks=BankFigures("sm_90", WAVES, WAVES, conflicts, 0))


def test_the_model_stands_beside_the_hardware_and_a_disagreement_is_flagged(collected):
    found = hardware_figures(collected(Playback(LAUNCHES["tiled"])))
    assert [pair.agrees for pair in compare(found, modelled(4 * WAVES, 1.0, 31 * WAVES))] == [True] * 3
    sectors, efficiency, conflicts = compare(found, modelled(12 * WAVES, 1 / 3, 0))
    assert [sectors.agrees, efficiency.agrees, conflicts.agrees] == [False] * 3
    assert (efficiency.model, efficiency.hardware) == pytest.approx((0.5, 1))
    assert "50% fewer sectors" in sectors.message
    removed = compare(found, modelled(12 * WAVES, 1.0, 31 * WAVES))
    assert [pair.figure for pair in removed] == ["sectors", "bank_conflicts"]
    assert compare(replace(found, disturbed=True), modelled(WAVES, 1.0, 0)) == ()


@pytest.mark.parametrize("label", ["beside long kernels", "beside short kernels"])
def test_other_work_is_reported_and_kept_off_the_roofline(collected, label):
    folder = collected(Playback(LAUNCHES[label] * 3))
    assert "Other work" in counter_notes(folder)[0]
    assert hardware_figures(folder).dram_bytes is None


def test_another_programs_copies_are_noticed_though_no_sm_is_busy():
    one = LAUNCHES["copy"][0]
    quiet = samples_of(one)
    reads = "dram__bytes_read.sum"
    noisy = replace(quiet, values=quiet.values | {reads: quiet.values[reads] + 25 * quiet.interval_ns})
    assert not samples.total(quiet, one["counters"], one["device_ns"]).disturbed
    assert samples.total(noisy, one["counters"], one["device_ns"]).disturbed


def test_a_pass_that_overflows_is_tried_with_more_room_and_never_summed(collected):
    source = Playback(LAUNCHES["overflowed"] * 3)
    folder = collected(source)
    assert source.expectations[0] < source.expectations[1] < source.expectations[2]
    assert (raw_counters(folder), hardware_figures(folder)) == ({}, None)
    assert "Samples were lost" in counter_notes(folder)[0]


def test_a_clean_second_attempt_replaces_a_disturbed_first(collected):
    (disturbed,), clean = LAUNCHES["beside short kernels"], LAUNCHES["copy"][0]
    folder = collected(Playback([disturbed, clean | {"counters": disturbed["counters"]}]))
    assert (raw_counters(folder)["l1tex__t_sectors.sum"], counter_notes(folder)) == (8 * WAVES, [])


def test_a_pass_with_the_wrong_output_says_so(collected):
    folder = collected(Playback(LAUNCHES["copy"][:1], matches=False))
    assert [row["output_matches"] for row in folder.rows(COUNTER_PASSES)] == [False]
    assert "other output" in counter_notes(folder)[0]


@pytest.mark.parametrize(
    ("device_ns", "fewest", "most"),
    [(5_000, 1, 2), (60_000, 15, 16), (30_000_000, 16, 16), (5 * 10**9, 500, 500)],
)
def test_the_interval_fits_the_launch(device_ns, fewest, most):
    assert fewest <= device_ns / samples.interval_for(device_ns) <= most


def test_a_device_without_counters_gets_one_sentence_and_no_pass(queue):
    tables = collect.measure(queue, pytest.fail, "basic", 1000).tables
    (row,) = tables[COUNTER_PASSES].to_pylist()
    assert row["reason"].startswith("No hardware counters: they can be read only on NVIDIA")
    with pytest.raises(CountersUnavailable, match="only on NVIDIA"):
        collect.catalogue(queue.device)


def test_stalls_are_shares_of_the_resident_waves_time(tmp_path):
    # Nsight Compute's counts for the copy, since sampling cannot read these on an H100.
    counts = {
        "sm__warps_active.sum": 626_518_276,
        "smsp__warps_issue_stalled_long_scoreboard.sum": 537_647_137,
        "smsp__warps_issue_stalled_short_scoreboard.sum": 23_318_346,
    }
    values = [{"name": name, "value": value, "pass_index": 0} for name, value in counts.items()]
    for spec, table in collect.Rows(values, [{"pass_index": 0}]).tables().items():
        write_table(tmp_path, spec, table)
    found = hardware_figures(TableFolder(tmp_path))
    assert found.stalls == pytest.approx({"global-memory": 0.858, "local-memory": 0.037}, abs=0.001)
    assert (found.dram_bytes, found.l1_hit_rate, found.achieved_occupancy) == (None, None, None)
