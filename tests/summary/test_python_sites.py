"""With `--stacks`, a Python host's calls have the script's own lines."""

import io
import json
import os
import sys
from collections import Counter
from pathlib import Path

import pytest

import pyanalysis
from pyanalysis.report import html
from pyanalysis.summary.stacks.python import PythonFrame, from_the_script
from tests.support import compile_c, compile_library, python, record

INTERPRETERS = os.environ.get("TEST_PYTHONS", sys.executable).split(os.pathsep)
SITE = "/env/lib/python3.12/site-packages"
SCRIPT = """\
import numpy as np, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
program = cl.Program(queue.context, "kernel void up(global int *x) { x[0]++; }"
                                    "kernel void down(global int *x) { x[0]--; }").build()
up, down = program.up, program.down
x = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.int32))
def both():
    for kernel in (up, up, down):
        kernel(queue, (1,), None, x)
both()
up(queue, (1,), None, x)
queue.finish()
"""


@pytest.mark.parametrize("interpreter", INTERPRETERS)
def test_frames_are_those_that_the_interpreter_itself_gives(trace, interpreter):
    command = [interpreter, "-I", "-S", Path(__file__).with_name("scripted_host.py")]
    expected = Counter(map(tuple, json.loads(record(trace, command, "--stacks", status=7).stdout)))
    found = Counter()
    for site in pyanalysis.analyse(trace).call_sites:
        if site.frames[0].function == "query":
            found[site.frames[1].file, site.frames[1].function, site.frames[1].line] += site.count
    assert found == expected
    assert expected.total() == 10


def test_an_interpreter_that_the_application_unloads_is_gone(trace):
    library = compile_library(
        'const char *Py_GetVersion(void) { return "3.12.0"; }\n'
        "void *PyGILState_GetThisThreadState(void) { return 0; }\n"
        "char PyCode_Type[8];\n"
    )
    host = compile_c("""
        #include <dlfcn.h>
        #include "host.h"
        int main(int argc, char **argv) {
            cl_uint count;
            void *interpreter = dlopen(argv[argc - 1], RTLD_NOW | RTLD_GLOBAL);
            clGetPlatformIDs(0, NULL, &count);
            dlclose(interpreter);
            clGetPlatformIDs(0, NULL, &count);
            puts(dlopen(argv[argc - 1], RTLD_NOW | RTLD_NOLOAD) ? "loaded" : "gone");
        }
    """)
    assert record(trace, [host, library], "--stacks").stdout == "gone\n"


def test_a_loop_over_many_lines_stores_each_stack_once(trace):
    calls = "    query(0, None, ctypes.byref(ctypes.c_uint()))\n" * 400
    opening = "import ctypes\nquery = ctypes.CDLL('libOpenCL.so.1').clGetPlatformIDs\n"
    record(trace, python(f"{opening}for _ in range(10):\n{calls}"), "--stacks")
    lines = pyanalysis.open(trace).table("python_frames")["line"].to_pylist()
    assert sorted(set(lines)) == list(range(4, 404))
    assert max(Counter(lines).values()) <= 3, "a call that the interpreter specialises may get a second stack"


def test_each_kernel_of_a_pyopencl_script_shows_the_lines_that_launch_it(trace, tmp_path):
    script = tmp_path / "<b>solver.py"
    script.write_text(SCRIPT)
    record(trace, [sys.executable, "-I", script], "--stacks")
    report = pyanalysis.analyse(trace)
    launched = {
        kernel["name"]: [(one["file"], one["line"], one["launches"]) for one in kernel["launched_from"]]
        for kernel in pyanalysis.to_dict(report)["kernels"]
    }
    assert launched == {"up": [(str(script), 9, 2), (str(script), 11, 1)], "down": [(str(script), 9, 1)]}
    assert "  up      <b>solver.py:9 in both, <b>solver.py:11 in <module>" in pyanalysis.to_text(report)
    html.write(report, page := io.StringIO())
    assert "from &lt;b&gt;solver.py:9 in both" in page.getvalue()


@pytest.mark.parametrize(
    ("files", "own"),
    [
        (
            ["<pyopencl invoker>", f"{SITE}/pyopencl/array.py", f"{SITE}/pyFAI/a.py", "/me/run.py"],
            "/me/run.py",
        ),
        (
            ["/git/tinygrad/tinygrad/runtime/ops_cl.py", "/git/tinygrad/examples/a.py"],
            "/git/tinygrad/examples/a.py",
        ),
        (["/git/pyopencl/examples/demo.py"], "/git/pyopencl/examples/demo.py"),
        (["<pyopencl invoker>", f"{SITE}/pyopencl/array.py", "<string>"], "<string>"),
        ([f"{SITE}/tinygrad/tensor.py", "<string>", "/me/run.py"], "/me/run.py"),
        ([f"{SITE}/pyopencl/array.py", f"{SITE}/app/main.py", "/env/bin/app"], f"{SITE}/app/main.py"),
        ([f"{SITE}/pyopencl/array.py", "/me/bin/tool"], "/me/bin/tool"),
        (["/me/work.py", "/usr/lib/python3.11/threading.py"], "/me/work.py"),
    ],
)
def test_the_site_is_the_innermost_frame_that_the_user_wrote(files, own):
    assert from_the_script([PythonFrame(file, "f", 1) for file in files])[0].file == own
