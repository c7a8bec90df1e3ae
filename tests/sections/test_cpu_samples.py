"""Time by line and by loop on CPU devices, on kernels whose hot line is known by construction."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

import pyanalysis
from pyanalysis.sections.samples.collect.cpu.library import Instruction
from pyanalysis.sections.samples.collect.cpu.twin import counterparts
from pyanalysis.sections.samples.cpu_code import is_vector
from pyanalysis.sections.samples.source_loops import loops_in
from pyanalysis.sections.samples.tables import MACHINE_CODE, SAMPLES
from tests.replay.helper import all_checkpoints, checkpointed, script
from tests.support import CLPROF, clprof, compile_c, drivers, json_report, run

SOURCE = Path(__file__).with_name("planted.cl")
PLANTED = ["chain", "gather", "built_in", "helper", "between_barriers"]
HOST = f"""
    program = cl._cl._Program(context, open({str(SOURCE)!r}).read())
    if "--link" in sys.argv:
        program.compile(b"")
        program = program.link(context, [program], b"")
    else:
        program.build(b"")
    for name in [word for word in sys.argv[1:] if word != "--link"]:
        size = 65536 if name == "built_in" else 2048
        launch(program, name, (size,), (64,), buffer(np.linspace(0, 1, 65536, dtype=np.float32)))
"""


def line_marked(mark):
    (number,) = (n for n, line in enumerate(SOURCE.read_text().split("\n"), 1) if line.endswith(f"// {mark}"))
    return number


def profiles(trace):
    report = json_report(trace)
    found = {}
    for one in report["profiles"]:
        found[f"{one['kernel']} again" if one["kernel"] in found else one["kernel"]] = one
    for checkpoint in all_checkpoints(trace):
        counts = Counter()
        for row in checkpoint.replay.rows(SAMPLES):
            counts[row["address"]] += row["count"]
        texts = {row["address"]: row["text"] for row in checkpoint.replay.rows(MACHINE_CODE)}
        found[checkpoint.kernel.name]["hottest_instruction"] = texts.get(
            max(counts, key=counts.get, default=None)
        )
    return found


def sampled(trace, command, env=None):
    checkpointed(trace, command, env=env)
    clprof("replay", trace, "--sections", "samples", env=env)
    return profiles(trace)


def status_of(profile):
    return next((one["status"], one["reason"]) for one in profile["sections"] if one["name"] == "samples")


def share_of_line(profile, line):
    return sum(one["fraction"] for one in profile["time_by_line"] if one["line"] == line)


def share_of_loop(profile, line):
    around = (one for one in profile["time_by_loop"] if one["first_line"] <= line <= one["last_line"])
    return min((one["fraction"] for one in around), default=0)


@pytest.fixture(scope="module", params=["system", "current"])
def planted(request, tmp_path_factory):
    env = request.getfixturevalue("current_pocl") if request.param == "current" else None
    command = [*script(HOST), *PLANTED, "two_loops", "wide"]
    return sampled(tmp_path_factory.mktemp("planted") / "trace", command, env)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    path = tmp_path_factory.mktemp("chain") / "trace"
    checkpointed(path, [*script(HOST), "chain"])
    return path


@pytest.fixture
def unsampled(chain, tmp_path):
    return shutil.copytree(chain, tmp_path / "copy")


@pytest.mark.parametrize("kernel", PLANTED)
def test_planted_line_or_its_loop_gets_most_of_the_time(planted, kernel):
    line = line_marked(kernel)
    assert max(share_of_line(planted[kernel], line), share_of_loop(planted[kernel], line)) >= 0.8


def test_loop_includes_the_functions_that_it_calls(planted):
    assert share_of_loop(planted["helper"], line_marked("calls the helper")) >= 0.8


def test_loops_share_the_time_as_they_share_the_work(planted):
    short, long = (
        share_of_loop(planted["two_loops"], line_marked(f"{one} loop")) for one in ("short", "long")
    )
    assert long / (short + long) == pytest.approx(0.75, abs=0.1)


def test_vector_share_tells_vector_code_from_scalar_code(planted):
    assert planted["wide"]["sampling"]["vector_fraction"] > 0.6
    assert planted["chain"]["sampling"]["vector_fraction"] < 0.1


def test_hot_instruction_is_the_division(planted):
    assert "div" in planted["chain"]["hottest_instruction"]


def refusing(*system_calls):
    """A prefix for a command that denies it these, as a container's default rules deny perf events."""
    return [compile_c(Path(__file__).with_name("refusing.c")), *system_calls, "--"]


def test_timer_samples_where_perf_events_are_refused(unsampled):
    run([*refusing("perf_event_open"), *CLPROF, "replay", unsampled, "--sections", "samples"])
    profile = profiles(unsampled)["chain"]
    assert profile["sampling"]["method"] == "timer"
    assert share_of_loop(profile, line_marked("chain")) >= 0.8


def test_system_that_refuses_every_clock_costs_only_this_section(unsampled):
    run([*refusing("perf_event_open", "timer_create"), *CLPROF, "replay", unsampled, "--sections", "samples"])
    profile = profiles(unsampled)["chain"]
    status, reason = status_of(profile)
    assert (status, profile["time_by_line"], profile["replay"]["status"]) == ("skipped", [], "identical")
    assert "allow perf_event_open or timer_create" in reason


def test_program_that_was_linked_has_lines(trace, current_pocl):
    profile = sampled(trace, [*script(HOST), "--link", "chain"], current_pocl)["chain"]
    assert share_of_loop(profile, line_marked("chain")) >= 0.8


def test_other_driver_is_skipped_with_a_sentence(unsampled):
    env = drivers.rusticl()
    clprof("replay", unsampled, "--sections", "samples", "--device", "0", env=env)
    assert status_of(profiles(unsampled)["chain"]) == (
        "skipped",
        "on a CPU, clprof can sample only PoCL, not rusticl",
    )


UNUSUAL = """
    def source(name, steps="600", index="get_global_id(0)", extra="0"):
        return f'''kernel void {name}(global float *a) {{
            float x = a[{index}];
            for (int k = 0; k < {steps} + x; k++) x = (x + 3) / (x + 2);
            a[{index}] = round(x) + {extra};
        }}'''

    def start(program, name, size=2048, floats=2048):
        launch(program, name, (size,), (64,), buffer(np.ones(floats, np.float32)))

    if sys.argv[1] == "compile":
        open(sys.argv[2], "wb").write(build(source("binary")).get_info(cl.program_info.BINARIES)[0])
        sys.exit()
    start(cl._cl._Program(context, context.devices, [open(sys.argv[2], "rb").read()]).build(b""), "binary")
    start(build(source("moved")), "moved")
    start(build("\\n" * 10 + source("moved")), "moved")
    start(build(source("large", index="get_global_id(0) << 11")), "large", floats=1 << 22)
    # Only the build with line tables gives its source a short name.
    start(build(source("other_output", extra="sizeof __FILE__")), "other_output")
    start(build(source("other_time", steps="(sizeof __FILE__ < 16 ? 2000 : 100)")), "other_time")
"""


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unusual")
    run([*script(UNUSUAL), "compile", folder / "binary"])
    found = sampled(folder / "trace", [*script(UNUSUAL), "run", folder / "binary"])
    found["other_time"]["page"] = clprof("report", folder / "trace", "-k", "other_time").stdout
    found["binary"]["page"] = clprof("report", folder / "trace", "-k", "binary").stdout
    return found


def test_program_without_source_keeps_its_totals_and_instructions(unusual):
    profile = unusual["binary"]
    assert "came as a binary" in profile["sampling"]["why_no_lines"]
    assert (profile["time_by_line"], profile["time_by_loop"]) == ([], [])
    assert profile["sampling"]["kernel_fraction"] >= 0.8
    assert "div" in profile["hottest_instruction"]
    assert " ".join(profile["page"].split()).count("came as a binary") == 1


def test_source_whose_lines_only_moved_gets_its_own_lines(unusual):
    assert {unusual[name]["time_by_line"][0]["line"] for name in ("moved", "moved again")} == {3, 13}


def test_samples_of_a_later_replay_keep_their_lines_after_the_host_was_edited(tmp_path):
    source = """
kernel void k(global float *a) {
    float x = a[get_global_id(0)];
    for (int j = 0; j < 999; j++) x = x / (x + 3);
    a[get_global_id(0)] = x;
}"""
    (holder := tmp_path / "kernels.py").write_text(f"SOURCE = '''{source}'''\n")
    host = f"launch(build({source!r}), 'k', (4096,), (64,), buffer(np.ones(4096, np.float32)))"
    checkpointed(tmp_path / "trace", [*script(host), holder])
    clprof("replay", tmp_path / "trace", "--sections", "accesses")
    holder.write_text(f"import os\n{holder.read_text()}")
    clprof("replay", tmp_path / "trace", "--sections", "samples")
    (profile,) = pyanalysis.analyse(tmp_path / "trace").profiles
    top, loop = profile.time_by_line[0], profile.time_by_loop[0]
    assert (top.file, top.line, loop.first_line) == (str(holder), 4, 4)
    assert "x / (x + 3)" in profile.source_line(top.file, top.line)


def test_restores_and_checks_between_launches_give_no_samples(unusual):
    assert unusual["large"]["sampling"]["kernel_fraction"] >= 0.8


def test_build_whose_output_is_wrong_gives_no_figure(unusual):
    profile = unusual["other_output"]
    status, reason = status_of(profile)
    assert (status, profile["sampling"], profile["time_by_line"]) == ("failed", None, [])
    assert reason.startswith("built with -g, it gave another output: argument 0 differs")
    assert profile["replay"]["status"] == "identical"


def test_build_that_does_other_work_gets_a_warning(unusual):
    status, reason = status_of(unusual["other_time"])
    assert status == "measured"
    assert "may not be the plain kernel's" in reason
    assert "may not be the plain kernel's" in " ".join(unusual["other_time"]["page"].split())
    assert status_of(unusual["large"]) == ("measured", None)


@pytest.mark.parametrize(
    ("instruction_set", "expected", "texts"),
    [
        (
            "x86_64",
            True,
            "vfmadd231ps ymm0, ymm1, ymm2; addpd xmm0, xmm1; vpminsd xmm0, xmm1, xmm2;"
            "vmovups xmm0, xmmword ptr [rdi]; vgatherdps ymm0, dword ptr [rax + ymm1*4], ymm2;"
            "vandps ymm0, ymm1, ymm2; vbroadcastss ymm0, xmm1; vcvtdq2ps zmm0, zmm1",
        ),
        (
            "x86_64",
            False,
            "add rax, 1; jne 0x10; vfmadd231ss xmm0, xmm1, xmm2; divsd xmm0, xmm1; vmovd eax, xmm0;"
            "vcvttss2si eax, xmm0; vcvtsi2sd xmm0, xmm1, eax; vucomiss xmm0, xmm1;"
            "vinsertps xmm0, xmm1, dword ptr [rax], 0x10; vinsertf128 ymm0, ymm1, xmm2, 1",
        ),
        ("x86_64", None, "vmovaps xmm0, xmm1; vxorps xmm0, xmm0, xmm0; vmovaps xmmword ptr [rsp + 16], xmm0"),
        ("aarch64", True, "fmla v0.4s, v1.4s, v2.s[1]; ldr q0, [x1]; fadd z0.s, z1.s, z2.s"),
        ("aarch64", False, "fadd s0, s1, s2; ldr x0, [x1]; mov v0.s[1], v1.s[0]"),
        ("sass", None, "FFMA R0, R1, R2, R3"),
    ],
)
def test_instruction_is_vector_if_it_works_on_several_values(instruction_set, expected, texts):
    listed = [text.strip() for text in texts.split(";")]
    assert {text: is_vector(text, instruction_set) for text in listed} == dict.fromkeys(listed, expected)


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("for (;;)|  for (;;)|    a = (int2){1, 2};|b();", [(1, 3), (2, 3)]),
        ("for (;;)|  if (a) b();|  else if (c) {|  } else|    d();|e();", [(1, 5)]),
        ("if (a)|  while (b) c();|else|  d();", [(2, 2)]),
        ("do {|  a();|} while (b);|while (c)|  ;", [(1, 3), (4, 5)]),
        ("for (;;) { // }|  puts(\"} for (\"); c = '}';|  /* while (1) {|  */|}", [(1, 5)]),
        ("#define EACH \\|  for (;;) {|while (a)|#pragma unroll|  b();", [(3, 5)]),
        ("#if A|for (a;;) {|#else|for (b;;) {|#endif|}|c();", [(2, 6)]),
        ("#if A|for (a;;) {}|#else|for (b;;) {}|#endif", [(2, 2), (4, 4)]),
        ("for (;;) {|  a(", [(1, 2)]),
    ],
)
def test_loop_reaches_to_the_end_of_its_statement(text, loops):
    assert list(loops_in(text.replace("|", "\n"))) == loops


def code(start, *texts):
    return [Instruction(start + at, 1, *text.partition(" ")[::2]) for at, text in enumerate(texts)]


def test_blocks_find_their_twins_in_another_order_and_other_registers():
    first = ["vmulss xmm{0}, xmm1, xmm2", "vaddss xmm{0}, xmm1, xmm2", "inc r{0}", "jne 0x1"]
    second = ["vdivps ymm{0}, ymm1, ymm2", "vsubps ymm{0}, ymm1, ymm2", "vmaxps ymm{0}, ymm1, ymm2", "jl 0x1"]
    ours = code(100, *(text.format(8) for text in (*first, *second, *second)))
    twin = code(200, *(text.format(9) for text in (*second, *first)))
    assert list(dict(sorted(counterparts(ours, twin).items())).values()) == [
        *range(204, 208),
        *[*range(200, 204)] * 2,
    ]
