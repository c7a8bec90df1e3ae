import pytest

import pyanalysis
from tests.findings.faults import HOST, SAMPLED
from tests.replay.helper import checkpointed, script
from tests.support import clprof
from tests.support.compiling import made_once, shared_folder


@pytest.fixture(scope="session")
def faults():
    """The report on the kernels of faults.cl, and on their fixed twins."""

    def make(trace):
        checkpointed(trace, script(HOST), "--launch-count", "100")
        clprof("replay", trace, "--all", "--sections", "occupancy,accesses")
        clprof("replay", trace, "-k", SAMPLED, "--sections", "samples")

    return pyanalysis.analyse(made_once(shared_folder() / "traces" / "faults", make))
