from tests.cases.harness import unnoticed
from tests.layer.hosts import case
from tests.support import drivers


def test_driver_that_gives_times_without_profiling_still_does(trace):
    assert unnoticed(trace, case("times_without_profiling"), env=drivers.rusticl()).stdout.endswith(" = 0\n")
