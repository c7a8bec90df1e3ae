"""However a program was built, it replays from the trace alone and keeps its lines."""

import shutil

import pytest

from tests.replay.helper import all_checkpoints, checkpointed, replay_plainly, script
from tests.support import clprof, json_report, record
from tests.support.damage import flip

RUN = """
    launch(program, "k", (64,), (32,), buffer(np.arange(128, dtype=np.int32)))
"""
KERNEL = "kernel void k(global int *a) {\n    a[get_global_id(0) * 2] += 3;\n}\n"
CACHING = f"""
    from pathlib import Path
    cached = Path(sys.argv[1])
    if cached.exists():
        program = cl._cl._Program(context, context.devices, [cached.read_bytes()])
        program._build(b"")
    else:
        program = build({KERNEL!r})
        cached.write_bytes(program.get_info(cl.program_info.BINARIES)[0])
    {RUN}
"""


def profiled(trace, **options):
    clprof("replay", trace, "--sections", "occupancy,timing,accesses", **options)
    (profile,) = json_report(trace, arch="sm_90")["profiles"]
    return profile


def statuses(profile):
    return profile["replay"]["status"], profile["replay"]["instrumented_status"]


def places(profile):
    return {(line["file"], line["line"]) for line in profile["lines"]}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.usefixtures("each_platform")
def test_includes_replay_after_their_folder_is_gone(tmp_path):
    files = {
        "lib/outer.h": '#pragma once\n#include "deep/inner.h" /* a comment\n that goes on */\n',
        "lib/deep/inner.h": '#include "../outer.h"\nvoid bump(global int *a) {\na[get_global_id(0)]+=STEP;}',
        "elsewhere/amount.h": "#define STEP 3\r\n",
    }
    write_files(tmp_path / "work", files)
    host = script(f"""
        import shutil
        program = build('''
            #define QUOTED(x) #x
            #define STRING(x) QUOTED(x)
            #include STRING(WHERE/amount.h)
            #include <outer.h>
            #if 0
            #include "absent.h"
            #endif
            kernel void k(global int *a) {{ bump(a); }}
        ''', "-I lib -I. -D WHERE=elsewhere")
        shutil.rmtree("elsewhere")
        {RUN.strip()}
    """)
    checkpointed(tmp_path / "trace", host, cwd=tmp_path / "work")
    shutil.rmtree(tmp_path / "work")
    profile = profiled(tmp_path / "trace")
    assert statuses(profile) == ("identical", "identical")
    assert places(profile) == {("lib/deep/inner.h", 3)}


def test_include_that_was_edited_after_the_build_replays_as_it_was(tmp_path):
    write_files(tmp_path, {"amount.h": "#define STEP 3\n"})
    source = '#include "amount.h"\nkernel void k(global int *a) { a[get_global_id(0)] += STEP; }'
    checkpointed(tmp_path / "trace", script(f"\n    program = build({source!r}, '-I.'){RUN}"), cwd=tmp_path)
    write_files(tmp_path, {"amount.h": "#define STEP 4\n"})
    assert ": identical" in replay_plainly(tmp_path / "trace").stdout


@pytest.mark.usefixtures("each_platform")
def test_program_compiled_and_linked_in_parts_replays_with_its_lines(tmp_path):
    host = script(f"""
        Program = cl._cl._Program
        header = Program(context, "void bump(global int *a);")
        main = Program(context, '#include "bump.h"\\nkernel void k(global int *a) {{ bump(a); }}')
        part = Program(context, "\\n\\nvoid bump(global int *a) {{ a[get_global_id(0)] += STEP; }}")
        main.compile(b"", None, [("bump.h", header)])
        part.compile(b"-DSTEP=5")
        program = Program.link(context, [main, part], b"")
        {RUN.strip()}
    """)
    checkpointed(tmp_path / "trace", host)
    profile = profiled(tmp_path / "trace")
    assert statuses(profile) == ("identical", "identical")
    assert places(profile) == {("<source 2>", 3)}


def test_source_gets_the_name_of_the_file_that_holds_it(tmp_path):
    write_files(tmp_path, {"kernels/step.cl": KERNEL})
    host = script(f"\n    program = build(open('kernels/step.cl').read()){RUN}")
    checkpointed(tmp_path / "trace", host, cwd=tmp_path)
    assert places(profiled(tmp_path / "trace")) == {("kernels/step.cl", 2)}


def test_file_outside_the_working_folder_is_found_by_its_path_in_the_program(tmp_path):
    host = script(f"\n    program = build(open('../shared code/step.cl').read()){RUN}")
    write_files(tmp_path, {"shared code/step.cl": KERNEL, "hosts/main.py": host[-1]})
    checkpointed(tmp_path / "trace", [host[0], "main.py"], cwd=tmp_path / "hosts")
    assert places(profiled(tmp_path / "trace")) == {("../shared code/step.cl", 2)}


@pytest.fixture
def second_run(each_platform, tmp_path):
    """A trace of a run that loaded the binary which an earlier, plainly recorded run had cached."""

    def trace(*, same_user):
        host = [*script(CACHING), tmp_path / "kernel.bin"]
        first, second = (
            {"XDG_CACHE_HOME": tmp_path / name} for name in ("one", "one" if same_user else "two")
        )
        record(tmp_path / "first", host, env=first)
        shutil.rmtree(tmp_path / "first")
        checkpointed(tmp_path / "second", host, env=second)
        assert all_checkpoints(tmp_path / "second")[0].kernel.build.form == "binary"
        return tmp_path / "second"

    return trace


def test_cached_binary_keeps_its_lines_even_where_the_cache_is_not(second_run):
    profile = profiled(second_run(same_user=True))
    assert statuses(profile) == ("identical", "identical")
    assert places(profile) == {("<source>", 2)}


def test_damage_to_the_remembered_source_of_a_binary_is_named(second_run):
    trace = second_run(same_user=True)
    flip(table := next(trace.glob("origins/*/builds.arrows")), -1)
    assert f"{table} is damaged" in clprof("replay", trace, "--sections", "timing").stderr


def test_a_source_that_is_damaged_in_the_cache_does_not_reach_a_trace(each_platform, tmp_path):
    host, env = [*script(CACHING), tmp_path / "kernel.bin"], {"XDG_CACHE_HOME": tmp_path / "cache"}
    record(tmp_path / "first", host, env=env)
    flip(next(tmp_path.glob("cache/clprof/origins/*/builds.arrows")), -1)
    checkpointed(tmp_path / "second", host, env=env)
    assert not list(tmp_path.glob("second/origins/*"))


def test_binary_of_unknown_source_has_time_and_occupancy_and_says_how_to_get_lines(second_run):
    profile = profiled(second_run(same_user=False))
    assert statuses(profile) == ("identical", "skipped")
    assert "clear the application's kernel cache" in profile["replay"]["instrumented_reason"]
    assert profile["device_ns"] > 0
    assert profile["occupancy"]["theoretical"] == 0.5
    assert profile["throughput"]["bytes_read"] is None


def test_program_linked_with_a_binary_part_replays_and_is_told_from_one_with_another(trace):
    host = script(f"""
        Program = cl._cl._Program
        for step in (3, 4):
            part = Program(context, f"int amount(void) {{{{ return {{step}}; }}}}")
            part.compile(b"")
            loaded = Program(context, context.devices, part.get_info(cl.program_info.BINARIES))
            main = Program(context, {"int amount(void);" + KERNEL.replace("3", "amount()")!r})
            main.compile(b"")
            program = Program.link(context, [main, loaded], b"")
            {RUN.strip()}
    """)
    checkpointed(trace, host)
    clprof("replay", trace, "--sections", "timing,accesses")
    profiles = json_report(trace)["profiles"]
    assert [statuses(one) for one in profiles] == [("identical", "skipped")] * 2
    assert len({one["kernel_id"] for one in profiles}) == 2
    assert "without source" in profiles[0]["replay"]["instrumented_reason"]


SPELLINGS = {
    "junk after a NUL": (KERNEL + "\0junk (", 2),
    "a comment that a trigraph continues": ("// what??/\nstill a comment\n" + KERNEL, 4),
    "trigraphs": (KERNEL.translate(str.maketrans({"{": "??<", "}": "??>", "[": "??(", "]": "??)"})), 2),
    "digraphs": (KERNEL.translate(str.maketrans({"{": "<%", "}": "%>", "[": "<:", "]": ":>"})), 2),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_source_is_read_as_the_driver_reads_it(trace, spelling):
    source, line = SPELLINGS[spelling]
    checkpointed(trace, script(f"program = build({source!r})\n{RUN.strip()}"))
    clprof("replay", trace, "--sections", "timing,accesses")
    (profile,) = json_report(trace)["profiles"]
    assert (statuses(profile), places(profile)) == (("identical", "identical"), {("<source>", line)})
    assert profile["coalescing"]["store_efficiency"] == 0.5


def test_kernel_that_stores_its_own_addresses_is_skipped_for_that_reason(trace):
    source = "kernel void k(global ulong *a) { a[get_global_id(0)] = (ulong)(a + get_global_id(0)); }"
    checkpointed(trace, script(f"launch(build({source!r}), 'k', (64,), (32,), buffer(np.zeros(1 << 16)))"))
    replay_plainly(trace)
    (timing,) = (one.status() for one in all_checkpoints(trace))
    assert (timing.status, "stores the addresses of its buffers" in timing.reason) == ("skipped", True)
