import json
import time
from dataclasses import asdict, replace

import pyopencl as cl
import pytest

from pyanalysis.sections.roofline import collect
from tests.support import opencl_device


@pytest.fixture(scope="module")
def queue():
    return cl.CommandQueue(cl.Context([opencl_device()]))


@pytest.fixture(scope="module")
def measured(queue):
    return collect.measure(queue)


@pytest.fixture
def cache(queue, measured, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    path = collect.cache_path(queue.device)
    path.parent.mkdir(parents=True)
    assert path.is_relative_to(tmp_path)
    return path


def test_peaks_are_measured_outside_the_caches_and_within_physics(queue, measured):
    device = queue.device
    assert measured.working_set_bytes > device.global_mem_cache_size or not measured.steady
    assert 1e7 < measured.bytes_per_second < 2e13
    # No core starts more than 256 multiply-adds a cycle, or runs at 7 GHz.
    assert 1e7 < measured.single_flops_per_second < device.max_compute_units * 512 * 7e9
    assert measured.double_flops_per_second > 1e6
    assert measured.empty_launch_ns > 0


def test_remembered_peaks_are_not_measured_again(queue, measured, cache):
    remembered = replace(measured, bytes_per_second=123.0, steady=True, measured_unix_ns=1)
    cache.write_text(json.dumps(asdict(remembered)))
    assert collect.measure(queue) == remembered


def test_peaks_of_a_busy_device_are_kept_only_briefly(queue, measured, cache):
    recent = replace(measured, bytes_per_second=123.0, steady=False, measured_unix_ns=time.time_ns())
    cache.write_text(json.dumps(asdict(recent)))
    assert collect.measure(queue) == recent
    cache.write_text(json.dumps(asdict(replace(recent, measured_unix_ns=1))))
    fresh = collect.measure(queue)
    assert fresh.bytes_per_second > 1e7
    assert json.loads(cache.read_text()) == asdict(fresh)


@pytest.mark.parametrize("text", ["", "[1]", "7", '{"device": 3}', '{"device": "x"}', '{"speed": 1}'])
def test_a_damaged_cache_is_ignored(cache, text):
    cache.write_text(text)
    assert collect._load(cache) is None


@pytest.mark.gpu
@pytest.mark.idle_gpu
def test_a_gpus_peaks_come_near_its_data_sheet():
    device = opencl_device()
    found = collect.measure(cl.CommandQueue(cl.Context([device])))
    print(found)
    lanes = 64 if (device.compute_capability_major_nv, device.compute_capability_minor_nv) < (8, 6) else 128
    assert (
        found.single_flops_per_second
        > 0.7 * device.max_compute_units * lanes * device.max_clock_frequency * 2e6
    )
    if sheet := {"NVIDIA H100 80GB HBM3": 3.35e12, "NVIDIA H200": 4.8e12}.get(device.name):
        assert 0.85 * sheet < found.bytes_per_second < 1.02 * sheet
