"""What AMD's two drivers answer, played by the test ICD: neither starts without a GPU on Debian 12."""

import json

import pytest

from tests import icd
from tests.cases.harness import case
from tests.replay.helper import all_checkpoints, checkpointed, replay_plainly
from tests.support import clprof, python, run

TWO_CARDS = {"POCL_DEVICES": "pthread pthread"}
CHOOSES = """
import sys, pyanalysis, pyopencl as cl
from pyanalysis.device import devices
recorded = pyanalysis.open(sys.argv[1]).processes[0].devices
cards = cl.get_platforms()[0].get_devices()
print([cards.index(devices.choose(None, recorded[number])) for number in sorted(recorded)])
"""


def test_group_beyond_rocms_device_limit_is_checkpointed_and_the_board_is_named(trace):
    variables = icd.environment("rocm")
    checkpointed(trace, case("vendors", "large_group"), env=variables)
    replay_plainly(trace, env=variables)
    (checkpoint,) = all_checkpoints(trace)
    assert (checkpoint.shape.local_size, checkpoint.status().status) == ((1024,), "identical")
    assert "on gfx1100 (Radeon RX 7900 XTX)" in clprof("report", trace).stdout


@pytest.mark.parametrize(
    ("driver", "column", "value"),
    [("rocm", "pci_address", "0000:84:00.0"), ("radeonsi", "uuid", "0000000084" + "00" * 11)],
)
def test_the_second_of_two_equal_cards_is_found_again(trace, driver, column, value):
    variables = icd.environment(driver) | TWO_CARDS
    checkpointed(trace, case("vendors", "second_card"), env=variables)
    assert getattr(all_checkpoints(trace)[0].kernel.device, column) == value
    assert run([*python(CHOOSES), trace], env=variables).stdout == "[0, 1]\n"


def test_wave_size_is_the_one_that_mesa_chose(trace):
    variables = icd.environment("radeonsi")
    checkpointed(trace, case("vendors", "large_group"), env=variables)
    clprof("replay", trace, "--sections", "occupancy", env=variables)
    (profile,) = json.loads(clprof("report", trace, "--format", "json").stdout)["profiles"]
    occupancy = profile["occupancy"]
    assert (occupancy["arch"], occupancy["wave_size"], occupancy["registers"]) == ("navi21", 64, None)
