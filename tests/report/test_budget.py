"""The budget that a skipped checkpoint needed is data, whatever its reason says."""

import pyarrow as pa

import pyanalysis
from tests.replay.helper import all_checkpoints, checkpointed, script

HOST = """
    program = build("kernel void k(global int *a) { *a = 1; }")
    launch(program, "k", (1,), (1,), buffer(np.zeros(3 << 20, "b")))
"""


def rewrite_ends(trace, change):
    (path,) = trace.glob("*/checkpoint_ends*.arrows")
    table = change(pa.ipc.open_stream(path.read_bytes()).read_all())
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table)


def test_the_next_command_has_the_budget_and_a_trace_without_that_column_still_opens(trace):
    checkpointed(trace, script(HOST), "--checkpoint-budget", "2M")
    assert [one.needed_budget_bytes for one in all_checkpoints(trace)] == [2 * 3 << 20]
    rewrite_ends(trace, lambda ends: ends.drop_columns("reason").append_column("reason", [["other words"]]))
    assert pyanalysis.analyse(trace).next.command.startswith("clprof run -k k --checkpoint-budget 6M -- ")
    rewrite_ends(trace, lambda ends: ends.drop_columns("needed_budget_bytes"))
    report = pyanalysis.analyse(trace)
    assert (report.profiles[0].replay.reason, report.notes) == ("other words", ())
