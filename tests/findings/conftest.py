import pytest

import pyanalysis
from tests.findings.faults import HOST, SAMPLED
from tests.replay.helper import checkpointed, script
from tests.support import clprof


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    """The report on the kernels of faults.cl, and on their fixed twins."""
    trace = tmp_path_factory.mktemp("faults") / "trace"
    checkpointed(trace, script(HOST), "--launch-count", "100")
    clprof("replay", trace, "--all", "--sections", "occupancy,accesses")
    clprof("replay", trace, "-k", SAMPLED, "--sections", "samples")
    return pyanalysis.analyse(trace)
