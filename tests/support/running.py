"""Run programs under a time limit, and leave none of their children behind."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
CLPROF = (sys.executable, "-m", "pyanalysis")
TIMEOUT_SECONDS = 180
"""Only a hang should reach this, however loaded the machine is."""


@contextlib.contextmanager
def started(command, *, env=None, **options):
    """A `Popen` with text pipes, in a session of its own that is killed on leaving.

    `env` is laid over the tests' environment; a value of None removes that variable.
    """
    merged = {name: str(value) for name, value in (os.environ | (env or {})).items() if value is not None}
    defaults = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    if options.get("text", True):
        defaults |= {"encoding": "utf-8", "errors": "backslashreplace"}
    words = [word if isinstance(word, bytes) else str(word) for word in command]
    with subprocess.Popen(words, env=merged, start_new_session=True, **(defaults | options)) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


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
