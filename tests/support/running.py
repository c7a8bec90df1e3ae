"""Run programs under a time limit, and leave none of their children behind."""

import contextlib
import functools
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pyanalysis

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
CLPROF = (sys.executable, "-m", "pyanalysis")
TIMEOUT_SECONDS = 180
"""Only a hang should reach this, however loaded the machine is."""


def _family(pid):
    yield pid
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _family(int(child))


def _kill(leader, is_running=True):
    """Kill a command's process group, and those of its descendants: a replay's worker has its own."""
    groups = {leader}
    # The pid of one that has ended may be another process's by now.
    for pid in _family(leader) if is_running else ():
        with contextlib.suppress(ProcessLookupError):
            groups.add(os.getpgid(pid))
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


def reap():
    """Read each command's pid as it starts and again as it ends. At the input's end, kill the others."""
    running = set()
    for line in sys.stdin:
        running ^= {int(line)}
    for leader in running:
        _kill(leader)


@functools.cache
def _reaper():
    """A pytest that is killed runs no `finally`, and its commands' sessions get no signal with it."""
    command = [sys.executable, "-c", f"from {__name__} import reap; reap()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, cwd=ROOT, bufsize=0, start_new_session=True, **pipes)


@contextlib.contextmanager
def started(command, *, env=None, **options):
    """A `Popen` with text pipes, which is killed with its descendants on leaving, or if the tests are.

    `env` is laid over the tests' environment; a value of None removes that variable.
    """
    merged = {name: str(value) for name, value in (os.environ | (env or {})).items() if value is not None}
    defaults = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    if options.get("text", True):
        defaults |= {"encoding": "utf-8", "errors": "backslashreplace"}
    words = [word if isinstance(word, bytes) else str(word) for word in command]
    reaper = _reaper()
    with subprocess.Popen(words, env=merged, start_new_session=True, **(defaults | options)) as process:
        try:
            reaper.stdin.write(b"%d\n" % process.pid)
            yield process
        finally:
            _kill(process.pid, process.returncode is None)
            reaper.stdin.write(b"%d\n" % process.pid)


def run(command, *, status=0, input=None, timeout=TIMEOUT_SECONDS, **options):
    """Run to the end; the test fails unless the exit status is `status`. None accepts any."""
    __tracebackhide__ = True
    with started(command, **options) as process:
        try:
            stdout, stderr = process.communicate(input, timeout)
            problem = None if status in (None, process.returncode) else f"ended with {process.returncode}"
        except subprocess.TimeoutExpired as expired:
            stdout, stderr, problem = expired.stdout, expired.stderr, f"still ran after {timeout} s"
    if problem:
        pytest.fail(f"{shlex.join(map(str, command))} {problem}\n-- stdout\n{stdout}\n-- stderr\n{stderr}")
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def clprof(*words, **options):
    """`clprof WORDS...`, with the options of `run`."""
    __tracebackhide__ = True
    return run([*CLPROF, *words], **options)


def python(script):
    """The command for a Python host, given as a Path or as source text."""
    return [sys.executable, script] if isinstance(script, Path) else [sys.executable, "-c", script]


def record(trace, command, *flags, **options):
    """`clprof record -o TRACE FLAGS... -- COMMAND`, with the options of `run`."""
    __tracebackhide__ = True
    return clprof("record", "-o", trace, *flags, "--", *command, **options)


def json_report(trace, **options):
    """What `clprof report --format json` prints, without the half second that starting clprof takes."""
    return pyanalysis.to_dict(pyanalysis.analyse(trace, **options))
