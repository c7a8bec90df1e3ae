"""Counts of the compiled code, joined with the source's accesses. The tables are written here."""

from dataclasses import replace

import pytest

from pyanalysis import architectures
from pyanalysis.profile.accesses import LineFigures
from pyanalysis.sections.accesses.findings.coalescing import uncoalesced_access
from pyanalysis.sections.compiled import analysis, tables
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import table_of, write_table
from tests.support.profiles import blank_profile

TEXT = "a[8 * i] = 0;"
PLACE = {"file": "k.cl", "line": 1, "opcode": "st.global.f32"}
COUNTS = {"requests": 2, "lanes": 64, "addresses": 64, "sectors": 64, "fewest_sectors": 8}
ROWS = {
    tables.COMPILATION: [{"target": "sm_90"}],
    tables.INSTRUCTIONS: [PLACE | {"waves": 2, "lanes": 64}],
    tables.ACCESSES: [PLACE | COUNTS | {"id": 0, "block": 1, "arguments": [0]}],
    tables.SOURCES: [{"file": "k.cl", "text": TEXT.encode()}],
}


def analysed(file, folder, text=(TEXT,)):
    """`file` is where the source's own access was placed."""
    for spec, rows in ROWS.items():
        write_table(folder, spec, table_of(spec, rows))
    store = LineFigures(
        file, len(text), 1, "k", TEXT, "store", "global", "a", (0,), 64, 256, 4, transactions=99
    )
    modelled = replace(
        blank_profile(),
        lines=(store,),
        sources={file: list(text)},
        architecture=architectures.by_name("sm_90"),
        tables=TableFolder(folder),
    )
    return analysis.analyse(modelled)


@pytest.mark.parametrize(
    ("file", "text", "sectors", "basis"),
    [
        ("k.cl", [TEXT], 64, "compiled"),
        ("<source>", ["", TEXT], 64, "compiled"),
        ("<source>", ["#define N 1", TEXT], 99, "source"),
        ("k.cl", ["int more;", TEXT], 99, "source"),
    ],
)
def test_an_access_that_another_replay_placed_elsewhere_is_not_called_removed(
    file, text, sectors, basis, tmp_path
):
    profile = analysed(file, tmp_path, text)
    assert [(one.file, one.transactions, one.basis) for one in profile.lines] == [(file, sectors, basis)]
    assert [profile.source_line(one.file, one.line) for one in profile.instructions_by_line] == [TEXT]
    assert profile.coalescing.store_transactions == 64


def test_waste_that_no_example_shows_is_given_no_pattern(tmp_path):
    (finding,) = uncoalesced_access(analysed("k.cl", tmp_path))
    assert "in a pattern that was not sampled: 32 sectors a request where 4 would do" in finding.message
