"""Run the application as if nothing stood between it and whoever started clprof."""

import contextlib
import ctypes
import gc
import os
import re
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType

from pyanalysis.record import program
from pyanalysis.record.files import read_or_empty
from pyanalysis.text import signal_name

STOP_REQUESTS = frozenset({signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM})
_FORWARDED = STOP_REQUESTS | {signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}
_PR_SET_PDEATHSIG = 1


@contextlib.contextmanager
def _blocked() -> Iterator[set[int | signal.Signals]]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED)
    try:
        yield before
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _GroupSignalDetector:
    """An idle process in our group, which tells a signal sent to the whole group from one sent to us alone.

    Ctrl-C and batch systems signal the group, and so reach the application by themselves. Forwarded as well,
    the signal would arrive twice, which many programs take as an order to stop without cleaning up.
    """

    def __init__(self) -> None:
        self._process = self._start()

    @staticmethod
    def _start() -> subprocess.Popen[bytes] | None:
        # It inherits the blocked signals, so each one that it gets stays pending, where /proc shows it.
        with _blocked(), contextlib.suppress(OSError):
            quiet = subprocess.DEVNULL
            return subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={})
        return None

    def signals(self) -> set[int]:
        """The signals that the process group has received since `take_signals` was last called."""
        status = read_or_empty(f"/proc/{self._process.pid}/status") if self._process else b""
        match = re.search(rb"ShdPnd:\s*(\w+)", status)
        return {int(number) for number in _FORWARDED if match and int(match[1], 16) >> (number - 1) & 1}

    def take_signals(self) -> set[int]:
        if pending := self.signals():
            successor = self._start()
            self.close()
            self._process = successor
        return pending

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()


class Child:
    """The application. Within `with`, signals sent to this process are passed on to it."""

    def __init__(self, path: Path, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.signals_received: set[int] = set()
        self._sent_to_group: set[int] = set()
        # Where SIGCHLD is ignored, the kernel throws a child's exit status away.
        ignores_children = signal.signal(signal.SIGCHLD, signal.SIG_DFL) == signal.SIG_IGN
        with _blocked() as mask:
            self._detector = _GroupSignalDetector()
            try:
                prepare = _preparation(mask, ignores_children, self._detector)
                self.process = _spawn(path, command, environment, prepare)
            except BaseException:
                self._detector.close()
                raise
            self._handlers = {number: signal.signal(number, self._forward) for number in _FORWARDED}

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        # Whatever went wrong here, the application runs on to its own end.
        self.process.wait()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self._detector.close()

    def _forward(self, number: int, _frame: FrameType | None) -> None:
        self.signals_received.add(number)
        with _blocked(), contextlib.suppress(ProcessLookupError):
            self._sent_to_group |= self._detector.take_signals()
            delivered = number in self._sent_to_group and os.getpgid(self.process.pid) == os.getpgrp()
            self._sent_to_group.discard(number)
            if not delivered:
                self.process.send_signal(number)


def _spawn(
    path: Path, command: Sequence[str], environment: Mapping[str, str], prepare: Callable[[], None]
) -> subprocess.Popen[bytes]:
    executable = path
    if program.is_bare_script(path):
        executable, command = Path("/bin/sh"), ["sh", str(path), *command[1:]]
    try:
        # Inherited descriptors stay open: MPI and make hand theirs down that way.
        return subprocess.Popen(
            command, executable=executable, env=environment, close_fds=False, preexec_fn=prepare
        )
    except OSError as error:
        raise program.start_error(command[0], path, error) from None


def _preparation(
    mask: set[int | signal.Signals], ignores_children: bool, detector: _GroupSignalDetector
) -> Callable[[], None]:
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        # SIGKILL cannot be forwarded, so the kernel is asked to.
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        signal.signal(signal.SIGCHLD, signal.SIG_IGN if ignores_children else signal.SIG_DFL)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        # What the group got before the fork will not be forwarded. If it is pending here too, they merge.
        for number in detector.signals():
            os.kill(os.getpid(), number)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    return prepare


def end_like(returncode: int) -> int:
    """The status to exit with. If a signal ended the application, it ends this process too."""
    if returncode >= 0:
        # Python would otherwise search all that it has loaded for garbage as it exits.
        gc.freeze()
        return returncode
    number = -returncode
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):
            stream.flush()
    # Our core file would overwrite the application's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number


def describe_end(returncode: int) -> str:
    """`exited with status 3`, `was ended by SIGSEGV`."""
    if returncode >= 0:
        return f"exited with status {returncode}"
    return f"was ended by {signal_name(-returncode)}"
