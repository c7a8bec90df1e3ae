"""The files that a source includes are part of its kernels' identity, and are kept for replay."""

import shutil

import pytest

from tests.cases.harness import Recorded
from tests.replay.helper import all_checkpoints, checkpointed, replay_plainly, script
from tests.support import clprof, drivers, json_report, record

KERNEL = "\nkernel void k(global int *a) { a[get_global_id(0)] += STEP; }\n"
PRELUDE = f"""
from pathlib import Path
Program, KERNEL = cl._cl._Program, {KERNEL!r}
def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
def linked(source, options, **headers):
    part = Program(context, source)
    part.compile(options.encode(), None, [(name, Program(context, text)) for name, text in headers.items()])
    return Program.link(context, [part], b"")
def run(program):
    launch(program, "k", (64,), (32,), buffer(np.zeros(64, np.int32)))
"""
BUILDS = {
    "direct": """build('#include "step.h"' + KERNEL, "-Iinc")""",
    "nested": """build('#include <outer.h>' + KERNEL, "-I inc")""",
    "macro": r"""build('#define NAME "step.h"\n#include NAME' + KERNEL, "-Iinc")""",
    "linked": """linked('#include "outer.h"' + KERNEL, "-Iinc")""",
    "embedded": """linked('#include "given"' + KERNEL, "-Iinc", given='#include "step.h"')""",
}


def tuner(build, steps):
    loop = f"for step in {steps}:\n    write('inc/step.h', f'#define STEP {{step}}')\n    run({build})"
    return script(f"""{PRELUDE}\nwrite("inc/outer.h", '#include "step.h"')\n{loop}""")


def messages(trace, code):
    return [note["message"] for note in Recorded(trace).process.rows("notes") if note["code"] == code]


@pytest.mark.parametrize("form", BUILDS)
def test_kernels_that_differ_in_a_header_each_get_a_label_and_a_checkpoint(trace, tmp_path, form):
    checkpointed(trace, tuner(BUILDS[form], [1, 2000, 1]), cwd=tmp_path)
    launches = {one["variant"]: one["launches"] for one in json_report(trace)["kernels"]}
    assert launches == {"STEP=1": 2, "STEP=2000": 1}
    assert len({one.kernel.id for one in all_checkpoints(trace)}) == len(all_checkpoints(trace)) == 2
    shutil.rmtree(tmp_path / "inc")
    assert replay_plainly(trace).stdout.count(": identical") == 2


@pytest.mark.parametrize(("steps", "kernels", "findings"), [([1, 2, 3, 4], 4, 0), ([1, 1, 1, 1], 1, 1)])
def test_a_build_is_repeated_only_if_its_headers_are_too(trace, tmp_path, steps, kernels, findings):
    record(trace, tuner(BUILDS["nested"], steps), cwd=tmp_path, env={"POCL_KERNEL_CACHE": 0})
    found = json_report(trace)
    repeated = [one for one in found["findings"] if one["id"] == "repeated-build"]
    assert (len(found["kernels"]), len(repeated)) == (kernels, findings)


def test_options_that_differ_in_outer_spaces_make_one_kernel_with_one_checkpoint(trace):
    checkpointed(trace, script(f"{PRELUDE}\nfor o in '-DSTEP=1', ' -DSTEP=1 ': run(build(KERNEL, o))"))
    assert (len(json_report(trace)["kernels"]), len(all_checkpoints(trace))) == (1, 1)


def test_kernels_whose_sources_exceed_the_size_limit_stay_apart(trace):
    source = "f'#define STEP {step}' + KERNEL + ' ' * 2**20"
    record(trace, script(f"{PRELUDE}\nfor step in 1, 2: run(build({source}))"), "--max-size", "1M")
    assert [one["launches"] for one in json_report(trace)["kernels"]] == [1, 1]


def either(definition):
    """Defines NAME by a condition that only the driver can decide. `cpu` is the branch that it takes."""
    branches = (f"#define NAME {definition.replace('@', name)}" for name in ("gpu", "cpu"))
    return "#ifndef __OPENCL_VERSION__\n{}\n#else\n{}\n#endif\n".format(*branches)


QUOTE = "#define QUOTE_(x) #x\n#define QUOTE(x) QUOTE_(x)\n"
PASTE = "#define PASTE_(a, b) a ## b\n#define PASTE(a, b) PASTE_(a, b)\n"
CHOICES = {
    "quoted": either('"@.h"') + "#include NAME",
    "angled": either("<@.h>") + "#include NAME // chosen above",
    "absolute": either('"WORK/inc/@.h"') + "#include NAME",
    "parent": either('"../inc/../inc/@.h"') + "#include NAME",
    "stringified": QUOTE + either("@") + "#include QUOTE(inc/NAME.h)",
    "pasted": QUOTE + PASTE + either("@") + "#include QUOTE(PASTE(NAME, _tuning).h)",
    "call": QUOTE + "#define TUNING(x) QUOTE(inc/x.h)\n" + either("TUNING(@)") + "#include NAME",
    "continued": either('\\\n "@.h" /* a\n comment */') + "/* and\n another */ #include \\\n NAME",
    "redefined": '#define NAME "empty.h"\n#include "via.h"\n#undef NAME\n'
    '#define NAME "cpu.h"\n#include "via.h"',
}


def recorded_and_removed(trace, work, head, files, options="-Iinc", **keywords):
    source = head.replace("WORK", str(work)) + KERNEL
    work.mkdir()
    writes = "".join(f"write({name!r}, {text!r})\n" for name, text in files.items())
    checkpointed(
        trace, script(f"{PRELUDE}\n{writes}run(build({source!r}, {options!r}))"), cwd=work, **keywords
    )
    shutil.rmtree(work)


TUNINGS = {
    f"inc/{name}{suffix}.h": f"#define STEP {step}\n"
    for name, step in (("cpu", 1), ("gpu", 2))
    for suffix in ("", "_tuning")
} | {"inc/empty.h": "", "inc/via.h": "#include NAME\n"}


@pytest.fixture(scope="module")
def chosen(tmp_path_factory, each_platform):
    """The report on a kernel for each of `CHOICES`, each built in a folder of its own."""
    work = tmp_path_factory.mktemp("work")
    trace = tmp_path_factory.mktemp("chosen") / "trace"
    sources = {
        form: head.replace("WORK", str(work / form)) + KERNEL.replace("void k", f"void {form}")
        for form, head in CHOICES.items()
    }
    host = f"""{PRELUDE}
for form, source in {sources!r}.items():
    os.mkdir(folder := Path({str(work)!r}, form))
    os.chdir(folder)
    for name, text in {TUNINGS!r}.items():
        write(name, text)
    launch(build(source, "-Iinc"), form, (64,), (32,), buffer(np.zeros(64, np.int32)))
"""
    checkpointed(trace, script(host))
    shutil.rmtree(work)
    clprof("replay", trace, "--all", "--sections", "timing,accesses")
    assert messages(trace, "include-not-kept") == []
    return json_report(trace)


@pytest.mark.parametrize("form", CHOICES)
def test_header_that_macros_choose_replays_after_its_folder_is_gone(chosen, form):
    (profile,) = (one for one in chosen["profiles"] if one["kernel"] == form)
    assert (profile["replay"]["status"], profile["replay"]["instrumented_status"]) == ("identical",) * 2


def test_header_that_macros_choose_replays_on_another_driver(trace, tmp_path):
    recorded_and_removed(trace, tmp_path / "work", CHOICES["absolute"], TUNINGS)
    assert ": identical" in replay_plainly(trace, env=drivers.rusticl()).stdout


def test_header_in_the_working_folder_comes_before_one_in_an_include_folder(trace, tmp_path):
    files = {"step.h": "#define STEP 1\n", "inc/step.h": "#define STEP 2\n"}
    recorded_and_removed(trace, tmp_path / "work", '#include "step.h"', files)
    assert ": identical" in replay_plainly(trace).stdout


def test_report_names_a_header_that_only_the_driver_can_find(trace, tmp_path):
    files = {
        "hidden/step.h": "#define STEP 1\n",
        "inc/outer.h": '#ifndef G\n#define G\n#include "step.h"\n#endif',
    }
    head = '#include "outer.h"\n#ifdef __CUDACC__\n#include <cuda.h>\n#endif\n// #include "old.h"'
    recorded_and_removed(trace, tmp_path / "work", head, files, env={"POCL_EXTRA_BUILD_FLAGS": "-Ihidden"})
    (note,) = json_report(trace)["notes"]
    assert note["code"] == "include-not-kept"
    assert '`#include "step.h"` (inc/outer.h:3)' in note["message"]
    notes = Recorded(trace).process.rows("notes")
    assert [one["value"] for one in notes if one["code"] == "conditional-includes"] == [1]


def test_macros_with_too_many_expansions_to_follow_are_reported(trace, tmp_path):
    names = [f"M{index}" for index in range(24)]
    head = QUOTE + "".join(f"#define {name} {name} {name}\n" for name in names)
    head += f"#define STEP 1\n#if 0\n#include QUOTE({'/'.join(names)})\n#endif"
    recorded_and_removed(trace, tmp_path / "work", head, {})
    assert len(messages(trace, "include-not-kept")) == 1
