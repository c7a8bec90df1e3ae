"""An analysis that is kept while results come in is the one that a new reader makes."""

import io

import pyanalysis
from pyanalysis.analysis.analyser import Analyser
from pyanalysis.report import json, model
from pyanalysis.sections.section import Modelling
from tests.replay.helper import checkpointed, script
from tests.support import clprof

HOST = """
    for name in ("one", "two"):
        program = build(f"kernel void {name}(global int *a) {{ a[get_global_id(0)] += 1; }}")
        launch(program, name, (64,), (64,), buffer(np.zeros(64, np.int32)))
"""


def as_json(report):
    json.write(report, stream := io.StringIO())
    return stream.getvalue()


def test_only_a_launch_whose_results_were_replaced_is_analysed_again(tmp_path):
    checkpointed(trace := tmp_path / "trace", script(HOST))
    clprof("replay", trace, "--sections", "timing")
    analyser = Analyser(pyanalysis.open(trace))
    one, two = analyser.profiles(Modelling())
    clprof("replay", trace, "-k", "two", "--sections", "accesses")
    same, other = analyser.profiles(Modelling())
    assert same is one
    assert (two.totals, other.totals.bytes_written) == (None, 256)
    for arch in (None, "gfx1030"):
        assert as_json(model.from_analyser(analyser, arch)) == as_json(pyanalysis.analyse(trace, arch=arch))
