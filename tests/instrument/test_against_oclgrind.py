"""Byte counts against those of Oclgrind, which interprets the unoptimised kernel."""

import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.instrument.launches import Launch, floats, ints, measured
from tests.support import run

SOURCE = Path(__file__).with_name("varied.cl").read_text()
NAMES = re.findall(r"^KERNEL\((\w+)\)", SOURCE, re.MULTILINE)
SPACES = {"1": "global", "2": "constant", "3": "local"}


def launch():
    return SOURCE, [floats(1 << 14), floats(1 << 14), ints(1 << 14) ** 2 * 7 % 1021, 64], 256, 64


def run_all_unoptimised():
    import pyopencl as cl

    for name in NAMES:
        Launch(*launch(), "-cl-opt-disable", name, device=cl.get_platforms()[0].get_devices()[0]).run_plain()


@pytest.fixture(scope="module")
def interpreted():
    """For each kernel, bytes by kind and space."""
    if not shutil.which("oclgrind"):
        pytest.skip("needs oclgrind, which `make test` installs")
    script = "from tests.instrument.test_against_oclgrind import *; run_all_unoptimised()"
    output = run(["oclgrind", "--inst-counts", sys.executable, "-c", script], env={"LC_ALL": "C"}).stdout
    kernels = {}
    for name, text in re.findall(r"kernel '(\w+)':\n(.*?)\n\n", output, re.DOTALL):
        kernels[name] = counts = Counter()
        for kind, space, count in re.findall(r"- (load|store) (global|local|constant) \((\d+) bytes\)", text):
            counts[kind, space] += int(count)
        # It shows these as calls. The mangled name has the address space, and all of ours move floats.
        for calls, kind, width, space in re.findall(r"(\d+) - call _Z\d+v(load|store)(\d+)\w*?AS(\d)", text):
            counts[kind, SPACES[space]] += int(calls) * int(width) * 4
    return kernels


def test_the_kernels_are_many():
    assert len(NAMES) >= 25


@pytest.mark.parametrize("name", NAMES)
def test_byte_counts_equal_oclgrinds(interpreted, name):
    totals = measured(*launch(), name=name).totals
    ours = Counter({("load", space): count for space, count in totals.bytes_read_by_space.items()})
    ours += Counter({("store", space): count for space, count in totals.bytes_written_by_space.items()})
    assert ours == interpreted[name]
