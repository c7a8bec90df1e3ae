import signal
import struct
from collections import Counter

import pytest
import xxhash

import pyanalysis
from pyanalysis import native
from tests.cases.harness import Recorded, timed, unnoticed
from tests.layer.hosts import INCLUDE, case
from tests.support import record, run


def kernel_names(process):
    return {row["id"]: row["name"] for row in process.rows("objects")}


def launches_by_name(process):
    names = kernel_names(process)
    shapes = {row["id"]: names[row["kernel"]] for row in process.rows("shapes")}
    launches = {"add": [], "twice": []}
    for launch in process.launches:
        launches[shapes[launch["shape"]]].append(launch)
    return launches


def test_one_launch_in_n_of_each_kernel_is_timed_at_no_fixed_stride(trace, each_platform):
    record(trace, case("periodic"), "--time-every", 8)
    launches = launches_by_name(Recorded(trace).process)
    assert {name: len(all_of) for name, all_of in launches.items()} == {"add": 6000, "twice": 2000}
    for all_of in launches.values():
        chosen = [index for index, launch in enumerate(all_of) if launch["timed"]]
        assert len(timed(all_of)) == len(chosen)
        assert chosen[0] == 0
        assert [(index - 1) // 8 for index in chosen[1:]] == list(range(len(chosen) - 1))
        assert len(chosen) >= len(all_of) // 8
        assert max(Counter(index % 8 for index in chosen).values()) < len(chosen) / 4


def test_two_processes_of_one_program_time_different_launches(tmp_path):
    chosen = []
    for trace in (tmp_path / "one", tmp_path / "other"):
        record(trace, case("periodic"), "--time-every", 8)
        chosen.append([launch["timed"] for launch in Recorded(trace).process.launches])
    assert chosen[0] != chosen[1]


def size_of(trace):
    return sum(path.stat().st_size for path in trace.rglob("*") if path.is_file())


@pytest.mark.parametrize("ranks", [1, 2])
def test_processes_that_run_at_once_share_the_size_limit_or_their_ranks_part_of_it(trace, ranks):
    job = {"PMI_RANK": 0, "PMI_SIZE": ranks} if ranks > 1 else {}
    record(trace, case("crowd"), "--max-size", f"{4 * ranks}M", env=job)
    assert 2 << 20 < size_of(trace) <= 4 << 20
    counts = {call.function: call.count for call in pyanalysis.analyse(trace).calls}
    assert 600_000 <= counts["clGetPlatformInfo"] < 600_100


def test_ranges_and_pauses_past_the_size_limit_are_counted_and_blocking_reads_still_wait(trace):
    record(trace, case("steps"), "--max-size", "600K")
    process, report = Recorded(trace).process, pyanalysis.analyse(trace)
    left_out = {note["code"]: note["value"] for note in process.rows("notes")}
    assert len(process.rows("ranges")) + left_out["dropped-ranges"] == 3000
    assert len(process.rows("pauses")) / 2 + left_out["dropped-pauses"] == 3000
    assert {"dropped-ranges", "dropped-pauses"} <= {note.code for note in report.notes}
    assert f"left out {left_out['dropped-ranges']:,} ranges and" in report.notes[-2].message
    (reads,) = (call for call in report.calls if call.function == "clEnqueueReadBuffer")
    assert reads.dropped > 0
    assert reads.blocked_ns == reads.total_ns <= report.processes[0].host_time.waiting_ns


def test_pause_in_which_the_size_limit_is_reached_has_an_end(trace):
    record(trace, case("fills_up_in_a_pause"), "--max-size", "600K")
    process = Recorded(trace).process
    assert "max-size" in {note["code"] for note in process.rows("notes")}
    assert [row["paused"] for row in process.rows("pauses")] == [True, False]


@pytest.mark.parametrize("variable", ["PALS_RANKID", "PMIX_RANK"])
def test_layer_knows_each_rank_that_the_launcher_knows(trace, variable):
    record(trace, case("stacks", 1), env={variable: 3})
    assert [process.rank for process in pyanalysis.open(trace).processes] == [3]


@pytest.mark.parametrize(("detail", "status"), [((), 0), (("killed",), None)], ids=["exits", "killed"])
def test_past_the_size_limit_totals_stay_right(trace, detail, status):
    result = record(trace, case("periodic", *detail), "--max-size", "600K", status=status)
    assert status == 0 or result.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)
    process = Recorded(trace).process
    assert 300 << 10 < size_of(trace) <= 600 << 10
    assert [note["value"] for note in process.rows("notes") if note["code"] == "max-size"] == [600 << 10]

    calls = process.call_counts.copy()
    errors = sum(call["result"] != 0 for call in process.calls)
    for row in process.rows("dropped_calls"):
        calls[row["function"]] += row["count"]
        errors += row["errors"]
    assert (calls["clEnqueueNDRangeKernel"], calls["clSetKernelArg"], errors) == (8000, 16002, 2000)

    names, logged = kernel_names(process), launches_by_name(process)
    dropped = {names.get(row["kernel"]) or row["kind"]: row for row in process.rows("dropped_commands")}
    for name, count in (("add", 6000), ("twice", 2000)):
        assert len(logged[name]) + dropped[name]["count"] == count
        assert len(timed(logged[name])) + dropped[name]["timed"] == count
        assert dropped[name]["device_ns"] > 0
    read = sum(command["bytes"] for command in process.commands if command["kind"] == "device-to-host")
    assert read + dropped["device-to-host"]["bytes"] == 80 * 4


@pytest.mark.parametrize("method", ["layer", "icd", "preload"])
def test_c_header_names_ranges_and_pauses(trace, method):
    process = unnoticed(trace, case("ranges"), "--inject", method).process
    ends = {row["range"]: row["end_ns"] for row in process.rows("range_ends")}
    outer, inner, unended = process.rows("ranges")
    assert [(row["name"], row["depth"]) for row in (outer, inner, unended)] == [
        (b"before OpenCL", 0),
        (b"inner \xff", 1),
        (b"open", 0),
    ]
    assert ends[inner["id"]] < ends[outer["id"]]
    assert unended["id"] not in ends
    assert len(timed(process.launches)) == 3
    assert all(inner["start_ns"] < launch["enqueue_ns"] < ends[inner["id"]] for launch in process.launches)
    assert [row["paused"] for row in process.rows("pauses")] == [True, False]


@pytest.mark.parametrize("standard", ["c99", "c++11"])
def test_c_header_compiles_cleanly(standard):
    strict = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-std={standard}", f"-I{INCLUDE}"]
    source = '#include "clprof.h"\nint main(void) { clprof_pause(); return 0; }\n'
    assert run(["cc", *strict, f"-x{standard[:-2]}", "-"], input=source).stderr == ""


def test_stacks_lead_to_the_caller(trace):
    command = case("stacks", 3)
    record(trace, command, "--stacks")
    process = Recorded(trace).process
    stack_of = {(row["thread"], row["start_ns"]): row["stack"] for row in process.rows("call_stacks")}
    assert len(stack_of) == len(process.calls)
    (stack,) = {stack_of[c["thread"], c["start_ns"]] for c in process.calls if c["function"] == "clFlush"}
    (packed,) = [row["addresses"] for row in process.rows("stacks") if row["id"] == stack]
    (program,) = [row for row in process.rows("modules") if row["path"] == bytes(command[0].resolve())]
    inside = [at for (at,) in struct.iter_unpack("<Q", packed) if program["start"] <= at < program["end"]]
    named = run(["addr2line", "-f", "-e", command[0], hex(inside[0] - program["bias"] - 1)]).stdout
    assert named.split()[0] == "named_caller"
    assert program["build_id"] in run(["readelf", "-n", command[0]]).stdout


def test_size_variable_takes_a_fraction_as_the_flag_does(trace):
    variables = {"CLPROF_OUTPUT": trace, "OPENCL_LAYERS": native.library(native.LAYER)}
    run(case("steps"), env=variables | {"CLPROF_MAX_SIZE": "0.625M"})
    notes = Recorded(trace).process.rows("notes")
    assert [note["value"] for note in notes if note["code"] == "max-size"] == [640 << 10]


def test_bad_variable_is_named_and_ignored(trace):
    variables = {
        "CLPROF_OUTPUT": trace,
        "OPENCL_LAYERS": native.library(native.LAYER),
        "CLPROF_MAX_SIZE": "5 apples",
    }
    result = run(case("stacks", 1), env=variables)
    assert result.stderr == "clprof: CLPROF_MAX_SIZE is ignored: it must be a size such as 500M.\n"
    assert Recorded(trace).process.call_counts["clFlush"] == 1
    (blob,) = (trace / "blobs").iterdir()
    assert blob.name == f"{xxhash.xxh64_hexdigest(blob.read_bytes())}-{blob.stat().st_size}"
