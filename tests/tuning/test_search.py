"""The search's own logic, on made-up times: some gains need two changes, of which neither gains alone."""

import math
from itertools import takewhile

import pytest

from pyanalysis.experiment.check import Check, Tolerance
from pyanalysis.transform.geometry import Geometry
from pyanalysis.tuning.rig import TimedChoice
from pyanalysis.tuning.search import Search
from tests.transform.proposing import proposals

SOURCE = """kernel void k(global float *y, global float *a, int n) {
    int i = get_global_id(0);
    for (int j = 0; j < n; j++) y[i] += a[j * n + i];
}"""
GEOMETRY = Geometry((4096,), (256,))


def time_of(choice):
    """Loads overlap only without aliasing, and more of them only if unrolled and with registers for that."""
    by_id = {one.id: one for one in choice.changes}
    factor = 2 ** by_id["loop-unrolling"].position[0] if "loop-unrolling" in by_id else 1
    in_flight = (
        min(max(factor, 8), 64 if "more-registers" in by_id else 8) if "possible-aliasing" in by_id else 1
    )
    return (1 + abs(math.log2(choice.resized(GEOMETRY).local_size[0] / 32)) / 10) / in_flight


class MadeUpRig:
    tolerance = Tolerance()

    def variant(self, choice):
        return choice.variant(GEOMETRY)

    def benchmark(self, base, choices, deadline, tolerance=None):
        return [TimedChoice(one, Check("identical"), time_of(base) / time_of(one)) for one in choices]


def test_changes_that_gain_only_together_are_found_and_no_idle_one_stays():
    changes = proposals(SOURCE, sizes=(GEOMETRY.global_size, GEOMETRY.local_size), registers=26)
    search = Search(MadeUpRig(), changes, math.inf)
    search.run()
    search.prune(math.inf)
    assert {one.description for one in search.best.changes} == {
        "Add `restrict` to `y` and `a`",
        "Unroll `for (int j = 0; j < n; j++)` 64 times",
        "Let it use up to 255 registers",
        "Launch it in groups of 32",
    }
    assert len(search.attempts) < 60


@pytest.mark.parametrize(
    ("sizes", "best"),
    [(((1024, 1024), (32, 8)), "8×8"), (((4096,), (256,)), "4"), (((1 << 24,), (64,)), "128")],
    ids=["SYRK", "GESUMMV", "FluidX3D"],
)
def test_on_a_gpu_a_short_search_meets_the_sizes_that_were_best_on_an_h200(sizes, best):
    rig = MadeUpRig()
    rig.variant = lambda choice: choice.variant(Geometry(*sizes))
    rig.benchmark = lambda _, choices, *__: [TimedChoice(one, Check("identical"), 1.0) for one in choices]
    search = Search(rig, proposals(SOURCE, sizes=sizes), math.inf)
    search.run()
    early = list(takewhile(lambda one: one.id != "loop-unrolling", search.attempts))
    assert f"Launch it in groups of {best}" in [one.description for one in early]
    assert len(early) <= 12


def test_advice_for_other_sizes_is_settled_when_one_of_them_wins():
    changes = proposals(SOURCE, sizes=(GEOMETRY.global_size, GEOMETRY.local_size))
    search = Search(MadeUpRig(), [one for one in changes if one.id == "work-group-size"], math.inf)
    search.run()
    assert search.best.resized(GEOMETRY).local_size == (32,)
    assert "too-few-work-groups" in search.settled
