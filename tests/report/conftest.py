from pathlib import Path

import pytest

from tests.support import ROOT, clprof
from tests.support.compiling import compile_c, made_once, shared_folder


@pytest.fixture(scope="session")
def pipeline():
    """pipeline.c, profiled: 3 threads, each with a queue and 6 steps of 2 launches and 2 transfers."""
    program = compile_c(Path(__file__).with_name("pipeline.c"), flags=(f"-I{ROOT}/pyanalysis/include",))
    trace = shared_folder() / "traces" / "pipeline"
    return made_once(trace, lambda path: clprof("run", "--tune-time", "0", "-o", path, "--", program))
