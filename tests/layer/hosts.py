from pathlib import Path

from tests.cases.harness import HOSTS
from tests.support import ROOT, compile_c

INCLUDE = ROOT / "pyanalysis" / "include"


def case(*words):
    return [compile_c(Path(__file__).with_name("host.c"), flags=(f"-I{HOSTS}", f"-I{INCLUDE}")), *words]
