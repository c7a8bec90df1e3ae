"""`clprof tune -D`: the user's own space."""

import json
import signal
import time

import pytest

from pyanalysis.errors import UsageError
from pyanalysis.transform.geometry import Geometry
from pyanalysis.tuning.space.definition import Space
from pyanalysis.tuning.space.expressions import Expression
from pyanalysis.tuning.space.sampler import Sampler
from tests.replay.helper import checkpointed, script
from tests.support import CLPROF, clprof, started

SOURCE = """#define DELAY 2000
kernel void k(global int *y, local int *scratch) {
    for (volatile int i = 0; i < DELAY || DELAY == 1; i++);
    if (DELAY == 2) *(volatile global int *)(ulong)y[0] = 1;
    scratch[get_local_id(0)] = DELAY == 3 ? 0 : 7;
    for (int i = 0; i < ITEMS; i++) y[get_global_id(0) * ITEMS + i] = scratch[get_local_id(0)];
}
"""
HOST = """
    program = build(open("k.cl").read(), "-D ITEMS=1")
    launch(program, "k", (1024,), (8,), buffer(np.zeros(1024, np.int32)), cl.LocalMemory(32))
"""
SIZES = ("--global-size", "global0/ITEMS", "--local-size", "X", "--local-bytes", "1=4*X")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "k.cl").write_text(SOURCE)
    checkpointed("trace", script(HOST), cwd=tmp_path)
    return tmp_path


def tuned(folder, *flags):
    return json.loads(clprof("tune", "--format", "json", *flags, cwd=folder).stdout)["kernels"][0]


def test_a_small_space_is_exhausted_past_variants_that_hang_crash_or_are_wrong(folder):
    space = ("-D", "DELAY=1, 2,3,0", "-DITEMS=2", "-D", "X=16,48,64", "--where", "X<=48 && X>0")
    found = tuned(folder, *space, *SIZES, "--time-limit", "1", "--time", "150")
    assert {one["description"]: one["output"] for one in found["tried"]} == {
        f"Set DELAY={delay}, ITEMS=2, X=16": output
        for delay, output in enumerate(("identical", "failed", "failed", "wrong"))
    }
    assert (found["options"], found["global_size"], found["local_size"]) == ("-DITEMS=2", [512], [16])
    assert found["launches"][0]["new_local_bytes"] == {"1": 64}
    assert "-#define DELAY 2000\n+#define DELAY 0\n" in found["diff"]
    assert found["patch_needs_host"]
    assert found["is_exhausted"]


def test_an_interrupted_search_goes_on_where_it_was(folder):
    with started(
        [*CLPROF, "tune", "-D", "DELAY=10,3,20,1", "--time-limit", "100", "--time", "150"], cwd=folder
    ) as process:
        while not any(b"DELAY=3" in log.read_bytes() for log in folder.glob("trace/tuning/*.jsonl")):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "is kept" in process.communicate(timeout=60)[1]
    found = tuned(folder, "-D", "DELAY=3,30")
    assert "1 variant had been tried by an earlier run." in found["notes"]
    assert [one["output"] for one in found["tried"]] == ["wrong", "identical"]


def test_slips_in_a_space_are_named(folder):
    for flags, words in [
        (("-D", "TILE"), "such as TILE=8,16,32"),
        (("-D", "TLIE=1,2"), "TLIE would change nothing"),
        (("-D", "X=8", "--local-size", "X,X"), "needs as many values"),
        (("-D", "X=7", "--local-size", "X"), "no point of the space"),
        (("-D", "X=8", "--local-size", "X*Y"), "uses Y"),
        (("-D", "X=8", "--local-bytes", "0=X"), "argument 0 of k is no __local array. Choose from 1"),
    ]:
        assert words in clprof("tune", *flags, cwd=folder, status=2).stderr


def test_expressions_follow_c_and_run_nothing():
    known = {"A": 6, "B": 4, "T": "float"}
    assert Expression("A/B, round_up(A, B), !(A % 2) && T != 'half' || 0").values(known) == (1, 8, True)
    assert Expression("16x8").values({}) == (16, 8)
    for text in ("__import__('os')", "A.real", "A**B", "[A]", "A +", "min(A)"):
        with pytest.raises(UsageError):
            Expression(text)


def test_a_large_space_is_searched_better_than_by_chance_and_no_point_comes_twice():
    space = Space(tuple((name, tuple(map(str, range(20)))) for name in "ABC"), (Expression("A != B"),))

    def allows(point):
        return space.allows(point, Geometry((1,), None))

    sampler, seen = Sampler(space, list(filter(allows, space.points())), allows), {}
    for _ in range(80):
        point = sampler.ask()
        assert allows(point)
        assert point not in seen
        seen[point] = sum(abs(have - best) for have, best in zip(point, (3, 17, 9), strict=True))
        sampler.tell(point, 100 - seen[point])
    # 25 of the 7,600 points are this near, and chance would find a fifth of one.
    assert sum(distance <= 2 for distance in seen.values()) >= 3
