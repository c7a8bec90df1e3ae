"""Pass planning with the real CUPTI, whose host half needs no GPU."""

import random
from functools import partial

import pytest

from pyanalysis.counters import names
from pyanalysis.counters.nvidia import cupti
from pyanalysis.counters.nvidia.chip import Chip
from pyanalysis.counters.packing import pack


def chip(name="GH100"):
    return Chip(cupti.load(13), name)


@pytest.mark.parametrize("name", ["TU102", "GA100", "AD102", "GH100", "GB202"])
@pytest.mark.parametrize("selection", ["basic", "full"])
def test_sets_take_no_more_passes_than_cuptis_own_scheduler(name, selection):
    plan = chip(name).plan([selection])
    counters = [counter for one in plan.passes for counter in one]
    assert len(counters) == len(set(counters))
    assert all(chip(name).passes_for(frozenset(one)) == 1 for one in plan.passes)
    assert len(plan.passes) <= chip(name).passes_for(frozenset(counters))
    for needed in (names.DRAM_READ, names.DRAM_WRITTEN, names.L1_SECTORS, names.OCCUPANCY_PERCENT):
        assert len(set(needed) & set(counters)) == 1
    lacks_stalls = selection == "full" and not any("stalled" in counter for counter in counters)
    assert [sentence.partition(":")[0] for sentence in plan.refused] == ["No stall reasons"] * lacks_stalls


def test_the_h100_says_why_it_gives_no_stall_reasons():
    (sentence,) = chip().plan(["full"]).refused
    assert "one pass" in sentence


def test_names_and_sets_mix_and_a_bare_name_means_its_sum():
    plan = chip().plan(["sm__ctas_launched", "basic", "dram__bytes_read.sum"])
    counters = [counter for one in plan.passes for counter in one]
    assert counters.count("sm__ctas_launched.sum") == counters.count("dram__bytes_read.sum") == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("dram__bytes_raed.sum", "Try dram__bytes_read.sum"),
        ("l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", "GH100 has no counter"),
        ("smsp__thread_inst_executed.sum", "takes 2 passes"),
        ("l1tex__t_sectors.max", "cannot be rebuilt from samples"),
        ("\udcff\x1b[2J", "has no counter"),
    ],
)
def test_a_counter_that_cannot_be_read_is_refused_and_the_others_are_kept(name, cause):
    plan = chip().plan([name, "lts__t_sectors.sum"])
    (refusal,) = plan.refused
    assert cause in refusal
    assert refusal.isprintable()
    assert plan.passes == (("lts__t_sectors.sum",),)


def test_the_catalogue_lists_only_what_can_be_read():
    catalogue = {counter.name: counter.description for counter in chip().catalogue()}
    assert "DRAM" in catalogue["dram__bytes_read.sum"]
    assert "smsp__thread_inst_executed.sum" not in catalogue


def passes_of_ten(sizes, counters):
    return -(-sum(sizes[counter] for counter in counters) // 10)


def test_packing_finds_the_fewest_passes_where_first_fit_does_not():
    rng = random.Random(3)
    for _ in range(50):
        cuts = [rng.randint(1, 9) for _ in range(3)]
        sizes = dict(zip("abcdef", sorted(cuts + [10 - cut for cut in cuts]), strict=True))
        passes = pack(list(sizes), partial(passes_of_ten, sizes))
        assert sorted(counter for one in passes for counter in one) == list("abcdef")
        assert [sum(sizes[counter] for counter in one) for one in passes] == [10, 10, 10]


@pytest.fixture
def configured(monkeypatch, tmp_path):
    """The sets of metrics that CUPTI has accepted, under a cache of its own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    accepted, configuration = [], Chip.configuration

    def noted(self, host, metrics):
        image = configuration(self, host, metrics)
        accepted.append(metrics)
        return image

    monkeypatch.setattr(Chip, "configuration", noted)
    return accepted


def test_a_later_run_gets_the_same_plan_without_asking_and_another_chip_asks_anew(configured):
    first, asked = chip().plan(["basic"]), len(configured)
    assert (chip().plan(["basic"]), len(configured)) == (first, asked)
    chip("AD102").plan(["basic"])
    assert len(configured) > asked > 0


@pytest.mark.parametrize("damage", [(b": 2", b": 1"), (b"}", b""), (b"checksum", b"checksun")])
def test_a_damaged_cache_does_not_change_the_plan(configured, tmp_path, damage):
    first, asked = chip().plan(["basic"]), len(configured)
    [path] = tmp_path.glob("clprof/counters/*")
    path.write_bytes(path.read_bytes().replace(*damage))
    assert (chip().plan(["basic"]), len(configured)) == (first, 2 * asked)
