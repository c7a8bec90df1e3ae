"""Each family's rules, on addresses that are made up and so need no device."""

import random
from dataclasses import fields, replace

import numpy as np
import pytest

from pyanalysis.access_model.address_sample import Sample, Site
from pyanalysis.architectures import memory_model as models
from pyanalysis.fastpath.accesses import Requests, group_records
from pyanalysis.sections.accesses.analysis import from_sample
from tests.instrument import reference
from tests.support.profiles import blank_profile

MODELS = {name: model for name, model in vars(models).items() if isinstance(model, models.MemoryModel)}
OUTCOME = dict.fromkeys(
    ("outside_accesses", "distinct_bytes", "distinct_bytes_read", "distinct_bytes_written")
)


def records_of(rows):
    """From (address, step, work-item) triples."""
    return np.array([(at, 0, 0, step, 0, item) for at, step, item in rows], np.uint32).view(np.uint8).ravel()


def site_of(executions, **given):
    values = {"id": 0, "kind": "load", "space": "global", "width": 4, "file": "", "line": 1, "column": 1}
    return Site(
        **dict.fromkeys(field.name for field in fields(Site)) | values | given | {"executions": executions}
    )


def modelled(model, waves, **given):
    rows = [(address, step, lane) for step, wave in enumerate(waves) for lane, address in wave.items()]
    sample = Sample([site_of(len(rows), **given)], {}, group_records(records_of(rows), []))
    return from_sample(blank_profile(), sample, OUTCOME, "any", model).lines[0]


INDICES = {"i": lambda i: i, "i+1": lambda i: i + 1, "2i": lambda i: 2 * i, "32i": lambda i: 32 * i}


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("NVIDIA_SM_10", [(2, 1), (32, 1 / 8), (32, 1 / 8), (32, 1 / 8)]),
        ("NVIDIA_SM_12", [(2, 1), (3, 4 / 7), (2, 1 / 2), (32, 1 / 8)]),
        ("NVIDIA_SM_20", [(1, 1), (2, 1 / 2), (2, 1 / 2), (32, 1 / 32)]),
        ("NVIDIA_SM_60", [(4, 1), (5, 4 / 5), (8, 1 / 2), (32, 1 / 8)]),
        ("AMD_GCN", [(4, 1), (5, 4 / 5), (8, 1 / 2), (64, 1 / 16)]),
        ("AMD_RDNA", [(1, 1), (2, 1 / 2), (2, 1 / 2), (32, 1 / 32)]),
        ("INTEL_GEN", [(1, 1), (2, 1 / 2), (2, 1 / 2), (16, 1 / 16)]),
    ],
)
def test_one_wave_loading_floats_costs_what_the_vendors_rules_give(name, answers):
    model = MODELS[name]
    for index, (transactions, efficiency) in zip(INDICES.values(), answers, strict=True):
        found = modelled(model, [{lane: 4 * index(lane) for lane in range(model.wave_size)}])
        assert (found.transactions, found.efficiency) == (transactions, pytest.approx(efficiency))


def test_fermi_stores_in_smaller_pieces_than_it_loads():
    wave = {lane: 4 * lane + 4 for lane in range(32)}
    assert [modelled(models.NVIDIA_SM_20, [wave], kind=kind).efficiency for kind in ("load", "store")] == [
        0.5,
        0.8,
    ]


@pytest.mark.parametrize(
    ("name", "kind", "width", "stride", "ways"),
    [
        *(("NVIDIA_SM_60", "load", 4, 4 * words, np.gcd(words, 32)) for words in (1, 2, 3, 8, 32, 33)),
        ("NVIDIA_SM_60", "load", 4, 0, 1),
        ("NVIDIA_SM_60", "load", 1, 1, 1),
        ("NVIDIA_SM_60", "load", 8, 8, 1),
        ("NVIDIA_SM_60", "load", 16, 16, 1),
        ("NVIDIA_SM_30", "load", 4, 8, 1),
        ("NVIDIA_SM_10", "load", 1, 1, 4),
        ("NVIDIA_SM_10", "load", 8, 8, 2),
        ("AMD_GCN", "load", 8, 8, 1),
        ("INTEL_GEN", "load", 4, 0, 1),
        ("INTEL_GEN", "store", 4, 0, 16),
    ],
)
def test_bank_conflicts_are_those_that_the_vendors_describe(name, kind, width, stride, ways):
    wave = {lane: stride * lane for lane in range(MODELS[name].wave_size)}
    assert modelled(MODELS[name], [wave], space="local", kind=kind, width=width).bank_conflict_ways == ways


def random_wave(rng, size, width):
    lanes = rng.sample(range(size), rng.choice([size, rng.randint(1, size)]))
    start, stride = rng.choice([0, rng.randrange(64)]) + 2048, rng.choice([0, 1, 1, -1, 2, 3, 32])
    spread = rng.choice([1, 1, 4, 300])
    return {lane: width * (start + stride * lane + rng.randrange(spread)) for lane in lanes}


@pytest.mark.parametrize("name", MODELS)
def test_fast_analysis_equals_the_plain_reference(name):
    rng, model = random.Random(name), MODELS[name]
    for width in (1, 2, 4, 8, 16):
        for kind in ("load", "store"):
            waves = [random_wave(rng, model.wave_size, width) for _ in range(25)]
            sizes = [
                size for wave in waves for size in reference.transactions(wave, width, model.coalescing, kind)
            ]
            used = sum(len(reference.bytes_of(wave, width)) for wave in waves)
            found = modelled(model, waves, kind=kind, width=width)
            assert (found.transactions, found.efficiency) == (len(sizes), pytest.approx(used / sum(sizes)))
            cycles = [
                count for wave in waves for count in reference.bank_cycles(wave, width, model.banks, kind)
            ]
            found = modelled(model, waves, kind=kind, width=width, space="local")
            assert found.bank_conflicts == sum(cycles) - len(cycles)


def test_a_lane_that_repeats_a_step_joins_the_others_repeats():
    rows = [(100 * time + lane, 7, lane) for lane in (2, 0, 1) for time in range(lane + 1)]
    requests = group_records(records_of(rows), [])
    assert requests.lanes.tolist() == [0b111, 0b110, 0b100]
    assert requests.addresses.tolist() == [0, 1, 2, 101, 102, 202]


@pytest.mark.parametrize("seed", range(5))
def test_garbled_samples_and_sites_are_survived(seed):
    rng = np.random.default_rng(seed)
    sound = group_records(
        records_of([(4 * lane, step, lane) for step in range(40) for lane in range(64)]), []
    )
    columns = {field.name: getattr(sound, field.name).copy() for field in fields(Requests)}
    for name in ("lanes", "addresses", "region"):
        raw = columns[name].view(np.uint8)
        raw[rng.integers(len(raw), size=len(raw) // 20)] = rng.integers(256, size=len(raw) // 20)
    columns["site"] = rng.integers(8, size=40).astype(np.uint32)
    widths = [0, 3, 4, 17, 2**32 - 1, 4, 2**31, 4]
    sites = [
        replace(site_of(2**62, width=width), id=number, space=("global", "local")[(number + seed) % 2])
        for number, width in enumerate(widths)
    ]
    for model in MODELS.values():
        lines = from_sample(
            blank_profile(), Sample(sites, {}, Requests(**columns)), OUTCOME, "any", model
        ).lines
        assert [line.executions for line in lines] == [2**62] * len(sites)
