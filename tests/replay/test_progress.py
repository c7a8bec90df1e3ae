"""Replay says what it knows at once, and times no longer than it must."""

import contextlib
import os
import pty
import termios

import pytest

from pyanalysis.sections.timing.collect import is_settled
from tests.replay.helper import script
from tests.support import started
from tests.support.running import CLPROF

HOST = """
    program = build('''
        kernel void slow(global int *a) { for (volatile int i = 0; i < 20000000; i++) a[0] = i; }
        kernel void quick(global int *a) { a[0]++; }
    ''')
    for name in ["slow"] * 30 + ["quick"]:
        launch(program, name, (1,), None, buffer(np.zeros(1, np.int32)))
"""


def test_a_terminal_gets_the_summary_and_each_kernel_before_the_report(trace):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    command = [*CLPROF, "run", "--tune-time", "0", "-o", trace, "--", *script(HOST)]
    shown = b""
    with started(command, stderr=theirs, env={"TERM": "xterm", "LINES": None, "COLUMNS": None}):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while some := os.read(ours, 65536):
                shown += some
    os.close(ours)
    words = [b"31 launches of 2 kernels.", b"slow: identical, ", b"quick: identical, ", b"Device time"]
    places = [shown.index(one) for one in words]
    assert places == sorted(places)
    assert b"Next: clprof replay" not in shown


@pytest.mark.parametrize(
    ("times_ns", "settled"),
    [
        ([], False),
        ([1000], False),
        ([1000, 1002, 998, 1001, 1003, 999], True),
        ([1000, 1002, 998, 1001, 1003, 999, 1001, 5000], True),
        ([1000, 1100, 900, 1050, 950, 1020], False),
    ],
)
def test_timing_passes_end_when_their_median_is_known(times_ns, settled):
    assert is_settled(times_ns) == settled
