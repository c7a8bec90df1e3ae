"""What the application and its caller see of `clprof record`."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.support import CLPROF, clprof, compile_c, record, run, started

# Counts SIGINTs until SIGUSR1. It waits for each with both blocked, so it never merges two into one.
COUNTER = r"""
#include <signal.h>
#include <stdio.h>
int main(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int number = 0; sigwait(&set, &number) == 0 && number == SIGINT;) puts("interrupt");
    return 5;
}
"""


def recording(trace, *command):
    return [*CLPROF, "record", "-o", trace, "--", *command]


def test_stdin_stdout_and_status_are_the_applications(trace):
    result = record(trace, ["sh", "-c", "cat; echo oops >&2; exit 7"], input="one\ntwo", status=7)
    assert result.stdout == "one\ntwo"
    assert result.stderr.startswith("oops\n")


def test_words_after_the_program_are_its_own(trace):
    words = ["-o", "--", "--help", "two words", "", "*"]
    result = clprof("record", "-o", trace, "printf", "[%s]", *words)
    assert result.stdout == "".join(f"[{word}]" for word in words)


def test_arguments_need_not_be_text(trace):
    assert record(trace, ["printf", "%s", b"caf\xe9"], text=False).stdout == b"caf\xe9"


def test_run_json_tells_the_command_and_its_end(trace, scale):
    result = record(trace, [scale, "3", "4"], status=4)
    fields = json.loads((trace / "run.json").read_text())
    assert result.stdout == "8\n"
    assert fields["command"] == [str(scale), "3", "4"]
    assert (fields["exit_status"], fields["signal"], fields["cause"]) == (4, None, None)
    assert "scale" in result.stderr
    assert "clprof report" in result.stderr


def test_only_the_layers_variables_are_added(trace):
    unset = {"LANG": "C", "LC_ALL": None, "LC_CTYPE": None}
    plain = set(run(["env", "-0"], env=unset).stdout.split("\0"))
    layered = set(record(trace, ["env", "-0"], env=unset).stdout.split("\0"))
    changed = {line.split("=")[0] for line in plain ^ layered}
    assert changed == {"CLPROF_OUTPUT", "OPENCL_LAYERS", "OCL_ICD_FILENAMES"}


def test_selection_reaches_the_layer_and_implies_checkpoints(trace):
    flags = ("-k", "a*", "--launch-skip", "0", "--checkpoint-budget", "1.5M")
    lines = record(trace, ["env"], *flags).stdout.splitlines()
    assert {line for line in lines if line.startswith("CLPROF_")} == {
        f"CLPROF_OUTPUT={trace}",
        "CLPROF_CHECKPOINT=1",
        "CLPROF_KERNEL=a*",
        "CLPROF_LAUNCH_SKIP=0",
        "CLPROF_CHECKPOINT_BUDGET=1572864",
    }


def test_descriptors_and_signal_dispositions_are_inherited_unchanged(trace):
    look = ["sh", "-c", "ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status"]
    wrapper = ["sh", "-c", "exec 7</dev/null; trap '' HUP; exec \"$@\"", "sh"]
    plain = run([*wrapper, *look]).stdout
    assert "7" in plain.split()
    assert run([*wrapper, *recording(trace, *look)]).stdout == plain


def test_status_survives_a_caller_that_ignores_sigchld(trace):
    run(["env", "--ignore-signal=CHLD", *recording(trace, "sh", "-c", "exit 7")], status=7)


def test_summary_and_status_survive_without_the_quick_reader(trace, tmp_path, scale):
    (tmp_path / "nanoarrow.py").write_text("raise ImportError")
    variables = {"PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    assert "3 launches" in record(trace, [scale, "3", "4"], env=variables, status=4).stderr


def test_closed_stderr_sends_nothing_to_stdout(trace, scale):
    assert run(["sh", "-c", 'exec "$@" 2>&-', "sh", *recording(trace, scale)]).stdout == "8\n"


def test_script_without_an_interpreter_line_runs_as_in_a_shell(trace, tmp_path):
    script = tmp_path / "script"
    script.write_text('echo "$1"\n')
    script.chmod(0o755)
    assert record(trace, [script, "hello"]).stdout == "hello\n"


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGINT, signal.SIGKILL])
def test_signal_that_ends_the_application_ends_clprof(trace, number):
    record(trace, ["sh", "-c", f"ulimit -c 0; kill -{number.value} $$"], status=-number)
    assert json.loads((trace / "run.json").read_text())["signal"] == number


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2])
def test_signal_to_clprof_is_forwarded(trace, number):
    script = f"trap 'exit 9' {number.value}; echo ready; while :; do sleep 0.05; done"
    with started(recording(trace, "sh", "-c", script)) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        assert process.wait(60) == 9


def test_interrupt_arrives_once_whether_sent_to_clprof_or_to_its_group(trace):
    with started(recording(trace, compile_c(COUNTER, libraries=()))) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupt\n"
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "interrupt\n"
        process.send_signal(signal.SIGUSR1)
        assert (process.stdout.read(), process.wait(60)) == ("", 5)


@pytest.mark.parametrize("moment", ["before", "after"])
def test_interrupt_of_the_group_just_as_the_application_starts_arrives_once(moment):
    # The application inherits the blocked SIGINT, so none can end it early.
    script = f"""
import os, signal, sys
from pathlib import Path
from pyanalysis.record import child
spawn = child._spawn
def interrupted(*arguments):
    if {moment == "before"}:
        os.killpg(0, signal.SIGINT)
    process = spawn(*arguments)
    if {moment == "after"}:
        os.killpg(0, signal.SIGINT)
    sys.stdin.readline()
    return process
child._spawn = interrupted
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
with child.Child(Path(sys.argv[1]), ["counter"], os.environ) as running:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    running.process.send_signal(signal.SIGUSR1)
"""
    counter = compile_c(COUNTER, libraries=())
    with started([sys.executable, "-c", script, counter], stdin=subprocess.PIPE) as process:
        assert [process.stdout.readline() for _ in range(2)] == ["ready\n", "interrupt\n"]
        assert process.communicate("\n", 60)[0] == ""


def test_ctrl_c_on_a_terminal_arrives_once(trace):
    keyboard, terminal = pty.openpty()
    take_terminal = ["sh", "-c", 'exec "$@" <"$0"', os.ttyname(terminal)]
    with started([*take_terminal, *recording(trace, compile_c(COUNTER, libraries=()))]) as process:
        assert process.stdout.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == "interrupt\n"
        process.send_signal(signal.SIGUSR1)
        assert (process.stdout.read(), process.wait(60)) == ("", 5)
    os.close(keyboard)
    os.close(terminal)


def test_killing_clprof_kills_the_application(trace):
    with started(
        recording(trace, "sh", "-c", "echo ready; exec sleep 1000"), stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout.readline() == "ready\n"
        process.kill()
        assert process.communicate(timeout=60)[0] == ""


@pytest.mark.parametrize("uses_opencl", [False, True])
def test_nothing_heavy_is_imported_for_a_short_program(trace, scale, uses_opencl):
    command = recording(trace, scale if uses_opencl else "true")
    imports = run([sys.executable, "-X", "importtime", *command[1:]]).stderr
    packages = {line.split("|")[-1].strip().split(".")[0] for line in imports.splitlines()}
    assert "pyanalysis" in packages
    assert not packages & {"pyarrow", "numpy", "rich", "pyopencl", "cffi"}


@pytest.mark.parametrize("verb", ["record", "run"])
@pytest.mark.parametrize(
    ("name", "status", "sentence"),
    [
        ("no-such-program", 127, "no-such-program was not found on PATH."),
        ("./absent", 127, "./absent was not found: there is no such file."),
        ("orphan", 127, "orphan was not found on PATH. For the one in this folder, write ./orphan."),
        ("./orphan", 127, "./orphan did not start: its interpreter, /no/such/shell, was not found."),
        ("./plain", 126, "./plain is not executable. Use `chmod +x`, or name its interpreter first."),
        ("./foreign", 126, "./foreign did not start: it is not a program for this machine."),
    ],
)
def test_program_that_cannot_start_gets_one_sentence_and_no_trace(tmp_path, verb, name, status, sentence):
    files = {"orphan": b"#!/no/such/shell\n", "plain": b"text", "foreign": b"MZ\0\0\0\0"}
    for file, content in files.items():
        (tmp_path / file).write_bytes(content)
        (tmp_path / file).chmod(0o644 if file == "plain" else 0o755)
    result = clprof(verb, "--", name, cwd=tmp_path, status=status)
    assert (result.stdout, result.stderr) == ("", f"clprof: {sentence}\n")
    assert {path.name for path in tmp_path.iterdir()} == set(files)


@pytest.mark.parametrize(
    "words",
    [
        ["record"],
        ["run", "--"],
        ["record", "--launch-count", "0", "true"],
        ["record", "--checkpoint-budget", "lots", "true"],
        ["record", "--inject", "magic", "true"],
        ["run", "--arch", "sm_1", "--", "touch", "ran"],
    ],
)
def test_wrong_usage_gets_one_line_before_anything_runs(tmp_path, words):
    assert clprof(*words, cwd=tmp_path, status=2).stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())
