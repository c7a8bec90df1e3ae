from pathlib import Path

import pytest

from tests.support import ROOT, clprof, compile_c, record
from tests.support.compiling import made_once, shared_folder


@pytest.fixture(scope="session")
def varied():
    """A replayed trace with rows in most tables: the first rank of two. Tests copy it to change it."""

    def make(path):
        job = {"PMI_RANK": 0, "PMI_SIZE": 2, "PMI_KVSNAME": "job"}
        program = compile_c(Path(__file__).with_name("varied.c"), flags=(f"-I{ROOT}/pyanalysis/include",))
        record(path, [program], "--checkpoint", "--stacks", env=job)
        clprof("replay", path)

    return made_once(shared_folder() / "traces" / "varied", make)
