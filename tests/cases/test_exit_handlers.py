"""A driver may take itself apart in an exit handler, after which the layer must leave it alone."""

import pytest

from tests.cases.harness import HOSTS, case, unnoticed
from tests.support import compile_library


@pytest.mark.parametrize("flags", [(), ("--checkpoint",)])
@pytest.mark.parametrize("moment", ["context", "launch"])
def test_an_unfinished_launch_is_not_polled_after_the_drivers_exit_handler(trace, moment, flags):
    variables = {"OPENCL_LAYERS": compile_library(HOSTS / "exiting_driver.c"), "TEST_HANDLER_AT": moment}
    command = case("processes", "exits_gated")
    process = unnoticed(trace, command, "--inject", "preload", *flags, status=4, env=variables).process
    assert [one["outcome"] for one in process.launches] == ["completed", "unfinished"]
