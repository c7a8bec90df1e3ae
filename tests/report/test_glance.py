"""The quick summary of a short recording says what the full one would, or leaves it to that."""

import io

import pytest

from pyanalysis.report import glance
from pyanalysis.report.brief import print_brief
from tests import icd
from tests.cases.harness import case
from tests.support import record


@pytest.mark.parametrize("name", ["buffers", "kernels"])
def test_quick_summary_equals_the_full_one(trace, name):
    record(trace, case("commands", name))
    full = io.StringIO()
    print_brief(trace, full)
    assert glance.lines(trace) == full.getvalue().splitlines()


@pytest.mark.parametrize(
    ("words", "flags", "twists"),
    [
        (("processes", "ends", "_exit"), (), ()),
        (("events", "gate_fails"), (), ()),
        (("processes", "launches", "9"), ("--time-every", "4"), ()),
        (("processes", "launches", "3"), (), ("constant-times",)),
    ],
    ids=["incomplete", "failed", "sampled", "false times"],
)
def test_whatever_needs_explaining_is_left_to_the_full_summary(trace, words, flags, twists):
    record(trace, case(*words), *flags, env=icd.environment(*twists), status=None)
    assert glance.lines(trace) is None
