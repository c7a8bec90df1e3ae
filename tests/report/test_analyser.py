"""An analysis that is kept while results come in is the one that a new reader makes."""

import errno
import io
import shutil

import pytest

import pyanalysis
from pyanalysis import progress
from pyanalysis.analysis.analyser import Analyser
from pyanalysis.cli._profiling import Profiling
from pyanalysis.cli._recording import only_reported
from pyanalysis.report import json, model
from pyanalysis.sections.section import Modelling
from pyanalysis.summary.parallel import local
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


def test_a_process_that_came_later_is_read_too(tmp_path):
    for name in ("trace", "later"):
        checkpointed(tmp_path / name, script(HOST))
    analyser = Analyser(pyanalysis.open(tmp_path / "trace"))
    assert (len(analyser.summaries), analyser.renewed()) == (1, analyser)
    (later,) = pyanalysis.open(tmp_path / "later").processes
    shutil.copytree(later.path, tmp_path / "trace" / later.path.name)
    assert len(analyser.renewed().summaries) == 2


def test_a_process_that_was_still_running_is_read_again_though_others_summarised_it(tmp_path, monkeypatch):
    checkpointed(trace := tmp_path / "trace", script(HOST))
    (notes,) = trace.glob("*/notes*.arrows")
    aside = notes.rename(tmp_path / "notes")
    monkeypatch.setattr(local, "_FEW_BYTES", 0)
    analyser = Analyser(pyanalysis.open(trace))
    assert [one.process.complete for one in analyser.summaries] == [False]
    aside.rename(notes)
    assert [one.process.complete for one in analyser.renewed().summaries] == [True]


@pytest.mark.parametrize("on_terminal", [False, True])
def test_an_analysis_that_runs_out_of_memory_costs_no_replay_and_says_so(
    tmp_path, monkeypatch, capfd, on_terminal
):
    def fails(*_):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    checkpointed(trace := tmp_path / "trace", script(HOST))
    profiling = Profiling(trace)
    with monkeypatch.context() as patch:
        patch.setattr("pyanalysis.analysis.analyser.summarise_all", fails)
        patch.setattr(progress, "is_shown", lambda: on_terminal)
        with only_reported(), profiling.replayed() as is_whole:
            profiling.report(io.StringIO(), None)
    assert is_whole
    assert "clprof itself ran out of memory" in capfd.readouterr().err
    assert [one.replay.status for one in pyanalysis.analyse(trace).profiles] == ["identical"] * 2
