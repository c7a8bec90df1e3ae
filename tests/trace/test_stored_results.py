"""Damage to what `tune`, `check`, `compile` and `--replace` keep in a trace is noticed and named."""

import json
import shutil

import pytest

import pyanalysis
from pyanalysis.check import results
from pyanalysis.offline.results import CompiledKernel
from pyanalysis.offline.traces import CompileResult, _save
from pyanalysis.profile.occupancy import Resources
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.storage import replacements
from pyanalysis.tuning import store
from pyanalysis.tuning.result import Attempt, TunedKernel
from tests.replay.helper import all_checkpoints, checkpointed, script
from tests.support import clprof

HOST = """
    program = build("kernel void k(global int *a) { a[get_global_id(0)] = get_global_id(0); }")
    launch(program, "k", (64,), (16,), buffer(np.zeros(64, "i")))
"""
RACE = results.Fault("data-race", "local", operation="write", file="kernel.cl", line=1)
COVERED = results.Coverage(4, 64, 4, 64, 64)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "trace"
    checkpointed(path, script(HOST))
    clprof("replay", path, "--sections", "occupancy,timing")
    return path


@pytest.fixture
def checkpoint(recorded, trace):
    return all_checkpoints(shutil.copytree(recorded, trace))[0]


def damage(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


def damaged_files(trace, **options):
    notes = pyanalysis.analyse(trace, **options).notes
    return [one.message.partition(" is damaged")[0] for one in notes if one.code == "damaged"]


@pytest.fixture
def tuned(trace, checkpoint):
    store.save(trace, TunedKernel("k", checkpoint.kernel.id, (64,), (16,), "é", speed_up=3.25))
    return trace / "tuning" / f"{checkpoint.kernel.id}.json"


def test_a_changed_gain_is_left_out_and_its_file_is_named(trace, tuned):
    assert [one.speed_up for one in pyanalysis.analyse(trace).tuned] == [3.25]
    damage(tuned, b"3.25", b"7.25")
    assert pyanalysis.analyse(trace).tuned == ()
    assert damaged_files(trace) == [str(tuned)]


def test_no_flipped_bit_changes_a_tuning_result_silently(trace, tuned):
    content, whole = tuned.read_bytes(), store.load(TraceReader(trace))
    for at, byte in enumerate(content):
        tuned.write_bytes(content[:at] + bytes([byte ^ 1 << at % 8]) + content[at + 1 :])
        reader = TraceReader(trace)
        assert store.load(reader) == whole or str(tuned) in next(iter(reader.problems), ""), at


def test_a_tuning_result_without_a_checksum_still_opens(trace, tuned):
    fields = json.loads(tuned.read_text())
    del fields["checksum"]
    tuned.write_text(json.dumps(fields))
    assert [one.speed_up for one in pyanalysis.analyse(trace).tuned] == [3.25]


def test_a_changed_variant_of_a_space_counts_as_untried_and_is_named_once(tmp_path):
    said = []
    log = store.AttemptLog(tmp_path, "k", said.append)
    for key, gain in (("a", 3.25), ("b", 1.5)):
        log.add(key, {"X": key}, Attempt("parameters", key, "identical", None, gain))
    damage(path := tmp_path / "tuning" / "k.jsonl", b"3.25", b"7.25")
    for _ in range(2):
        assert store.AttemptLog(tmp_path, "k", said.append).known == {"b": log.known["b"]}
    assert [str(path) in one for one in said] == [True]


def test_a_changed_replacement_is_named_and_a_bare_list_still_opens(trace, checkpoint):
    (trace / "replace").mkdir()
    replacements.write(trace, [replacements.Asked("edited", ("k.cl",))])
    assert damaged_files(trace) == []
    damage(path := trace / "replace" / "asked.json", b"k.cl", b"j.cl")
    assert damaged_files(trace) == [str(path)]
    path.write_text('[{"folder": "edited", "files": ["k.cl"]}]')
    assert replacements.read(trace) == (replacements.Asked("edited", ("k.cl",)),)


@pytest.fixture
def damaged_faults(checkpoint):
    results.save(checkpoint.replay, COVERED, [RACE])
    damage(path := checkpoint.replay.path / "faults.arrows", b"kernel.cl", b"kernal.cl")
    return path


def test_a_changed_error_of_check_names_its_file(trace, damaged_faults):
    assert damaged_files(trace) == [str(damaged_faults)]


def test_another_check_does_not_give_a_damaged_error_a_sound_checksum(trace, checkpoint, damaged_faults):
    results.save(checkpoint.replay, COVERED, [])
    assert results.read_faults(checkpoint.replay) == []
    assert damaged_files(trace) == []


def test_changed_counts_of_compile_name_their_file(trace, checkpoint):
    compiled = CompiledKernel(Resources(registers=40, wave_size=64, source="clang 20"))
    _save(TraceReader(trace), "gfx90a", CompileResult(checkpoint.kernel, compiled), {})
    (path,) = trace.glob("offline/*/*/offline_counts.arrows")
    damage(path, b"clang 20", b"clang 21")
    assert damaged_files(trace, arch="gfx90a") == [str(path)]


def test_check_names_damage_to_the_trace_that_it_reads(trace, tuned):
    damage(tuned, b"3.25", b"7.25")
    assert f"{tuned} is damaged" in clprof("check", trace, "--time", "150").stderr
