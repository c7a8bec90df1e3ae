"""The recording cases, with the layer built under each sanitizer."""

import sys

import pytest

from tests import icd
from tests.cases.harness import HOSTS, Recorded
from tests.layer import hosts
from tests.support import ROOT, clprof, compile_c, record, run
from tests.support.compiling import shared_folder

SETTINGS = {
    # The driver and its compiler keep memory until the end, and LLVM has signal handlers of its own.
    "ASAN_OPTIONS": "detect_leaks=0:use_sigaltstack=0:allocator_may_return_null=1",
    "TSAN_OPTIONS": "exitcode=0:report_thread_leaks=0:detect_deadlocks=0:allocator_may_return_null=1",
}
CHECKPOINT = {"CLPROF_CHECKPOINT": 1}
OWN_STATUSES = {"exit_handler": 3, "exits_gated": 4}
CASES = [
    (("answers", "queues"), {}),
    (("answers", "invalid"), CHECKPOINT),
    (("commands", "buffers"), {}),
    (("commands", "images"), {}),
    (("commands", "kernels"), CHECKPOINT),
    (("commands", "shared_memory"), {}),
    (("events", "gated_by_callback"), CHECKPOINT),
    (("events", "gate_fails"), {}),
    (("events", "calls_back"), {}),
    (("events", "threads"), {}),
    (("events", "threads"), CHECKPOINT | {"CLPROF_STACKS": 1, "CLPROF_TIME_EVERY": 3}),
    (("events", "threads"), {"CLPROF_MAX_SIZE": "300K"}),
    (("extensions", "command_buffer"), {}),
    (("extensions", "shared_with_gl"), CHECKPOINT),
    (("processes", "exit_handler"), CHECKPOINT),
    (("processes", "exits_gated"), {}),
    (("processes", "forks"), {}),
    (("random_calls", 1, 3), {}),
    ((None, "arguments"), {}),
    ((None, "malformed_includes"), {}),
    ((None, "ranges"), {}),
    ((None, "callbacks_share_a_lock"), {}),
    ((None, "kernel_from_link_callback"), {}),
]


@pytest.fixture(scope="module", params=["address,undefined", "thread"])
def sanitized(request):
    output = shared_folder() / f"sanitized-{request.param.replace(',', '-')}"
    run([sys.executable, ROOT / "build.py", "-o", output, "--sanitize", request.param], timeout=900)
    return request.param.partition(",")[0], output / "libclprof.so"


def reports_about_the_layer(stderr):
    """The driver is not built for ThreadSanitizer, which therefore sees races between its own accesses."""
    reports = stderr.split("==================")
    return [report for report in reports if "WARNING: ThreadSanitizer" in report and _is_ours(report)]


def _is_ours(report):
    accesses = report.split("\n\n")[:2]
    innermost = [
        next((at for at in part.splitlines() if " #" in at and "libtsan" not in at), "") for part in accesses
    ]
    return any("libclprof" in frame for frame in innermost)


@pytest.mark.parametrize(("words", "variables"), CASES, ids=lambda one: "-".join(map(str, one)))
def test_layer_is_clean(trace, sanitized, words, variables):
    sanitizer, library = sanitized
    source = HOSTS / f"{words[0]}.c" if words[0] else hosts.SOURCE
    host = compile_c(source, flags=(*icd.HOST_FLAGS, *hosts.FLAGS, f"-fsanitize={sanitizer}", "-O0"))
    driver = icd.environment() if words[1] == "shared_with_gl" else {}
    # ThreadSanitizer of GCC 12 cannot start where addresses are widely randomised.
    command = ["setarch", "-R", host, *words[1:]]
    environment = SETTINGS | driver | variables | {"CLPROF_OUTPUT": trace, "OPENCL_LAYERS": library}
    result = run(command, env=environment, status=OWN_STATUSES.get(words[1], 0))
    assert not reports_about_the_layer(result.stderr), result.stderr
    assert "runtime error" not in result.stderr
    assert Recorded(trace).processes


def test_replacing_is_clean(tmp_path, sanitized):
    sanitizer, library = sanitized
    source, words = ROOT / "tests/replacing/host.c", ("link", "-DEXTRA=0")
    record("first", [compile_c(source), *words], "--checkpoint", cwd=tmp_path)
    clprof("extract", "first", "-o", "edits", cwd=tmp_path)
    (tmp_path / "edits/includes/value.h").write_text("#define VALUE 20\n")
    # This leaves the plan in the trace, where the sanitized layer finds it.
    record("trace", ["true"], "--replace", "edits", cwd=tmp_path)
    environment = SETTINGS | CHECKPOINT | {"CLPROF_OUTPUT": tmp_path / "trace", "OPENCL_LAYERS": library}
    host = compile_c(source, flags=(f"-fsanitize={sanitizer}", "-O0"))
    result = run(["setarch", "-R", host, *words], env=environment)
    assert result.stdout == "21\n"
    assert not reports_about_the_layer(result.stderr), result.stderr
    assert "runtime error" not in result.stderr
