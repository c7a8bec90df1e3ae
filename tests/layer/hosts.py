from pathlib import Path

from tests.cases.harness import HOSTS
from tests.support import ROOT, compile_c

INCLUDE = ROOT / "pyanalysis" / "include"
SOURCE = Path(__file__).with_name("host.c")
FLAGS = (f"-I{HOSTS}", f"-I{INCLUDE}")


def case(*words):
    return [compile_c(SOURCE, flags=FLAGS), *words]
