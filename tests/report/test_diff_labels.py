"""In a comparison, builds of one kernel read differently."""

import json

from tests.report.made_up import MadeUpProcess
from tests.report.tuner import BUILDS, builds_that_fit, options_of
from tests.support import clprof


def tuner(trace, scale):
    process = MadeUpProcess(trace)
    for build in range(BUILDS):
        options = " ".join(f"-D{word}" for word in options_of(build)).encode()
        shape = process.shape(process.kernel("XgemmDirectBatchedTransposed", options=options))
        for _ in range(8):
            process.launch(shape, (100 - build) * scale)
    return process.finish()


def test_with_16_options_each_row_singles_out_its_build(tmp_path):
    traces = tuner(tmp_path / "old", 1000), tuner(tmp_path / "new", 3000)
    table = clprof("diff", *traces).stdout.partition("Time of a launch")[2].partition("\n\n")[0]
    rows = table.split("\n  Xgemm")[1:]
    assert list(map(builds_that_fit, rows)) == [[build] for build in range(BUILDS)]
    assert max(map(len, table.splitlines())) <= 80
    kernels = json.loads(clprof("diff", *traces, "--format", "json").stdout)["kernels"]
    assert [sorted(one["variant"].split()) for one in kernels] == list(map(options_of, range(BUILDS)))
