"""Sampled time in the text report, in `annotate` and in CSV."""

import csv
import io
import re

import pytest

import pyanalysis
from pyanalysis.report import csv as csv_report
from pyanalysis.report.text import annotate
from tests.replay.helper import checkpointed, script
from tests.report.timed import timed
from tests.support import clprof, python


def annotated(report, **options):
    annotate.write(report, stream := io.StringIO(), **options)
    return stream.getvalue()


def margin(page, line):
    """The words before a line's number."""
    (found,) = re.findall(rf"^(.*) {line}  +(?:kernel|int|float|for|folded|barrier|a\[)", page, re.MULTILINE)
    return re.findall(r"[\w.%-]+", found)


def words_of(page):
    return " ".join(page.split())


def test_the_top_line_is_the_one_that_takes_most_time(pipeline):
    page = words_of(pyanalysis.to_text(timed(pipeline)))
    assert re.search(r"top line k\.cl:5 folded \+= a\[j \* 64\];.* 60% of the time: global-memory 90%", page)
    assert "k.cl:6" not in page
    assert "k.cl:6 barrier(" in words_of(pyanalysis.to_text(timed(pipeline), everything=True))


def test_on_a_cpu_the_top_line_has_its_vector_share_and_its_loops_total(pipeline):
    page = words_of(pyanalysis.to_text(timed(pipeline, on_cpu=True)))
    assert "60% of the time, 25% vector code; the loop of lines 4-7 takes 90%" in page


def test_a_top_line_is_put_in_doubt_where_more_time_reached_no_line(pipeline):
    page = words_of(pyanalysis.to_text(timed(pipeline, located=0.2)))
    assert re.search(r"12% of the time.*; but 80% is on code with no line", page)


def test_the_margin_has_time_and_stalls_and_a_line_with_no_code_has_neither(pipeline):
    page = annotated(timed(pipeline))
    assert [margin(page, line) for line in (2, 3, 5, 6)] == [
        ["0%"],
        [],
        ["60%", "global-memory"],
        ["30%", "barrier"],
    ]
    assert "^ 60% of the time: global-memory 90%, dependency 10%" in page
    assert "LDG" not in page


def test_a_loops_total_stands_at_its_for(pipeline):
    page = annotated(timed(pipeline, on_cpu=True))
    assert (margin(page, 4), margin(page, 5)) == (["90%"], ["60%", "25%"])


def test_asm_puts_each_instruction_under_its_line(pipeline):
    page = words_of(annotated(timed(pipeline), asm=True))
    assert re.search(
        r"a\[j \* 64\];.* 54% \S+ 0010 LDG.E R2, \[R4\] global-memory 90%.* barrier\(.* BAR", page
    )


def test_a_long_kernel_keeps_its_hot_instructions_and_counts_the_rest(pipeline):
    report = timed(pipeline, padding=1000)
    page = annotated(report, asm=True)
    assert all(opcode in page for opcode in ("LDG", "FADD", "BAR", "STG"))
    assert page.count("NOP") + int(re.search(r"… (\d+) instructions", page)[1]) == 1000
    assert page.count("NOP") < 10
    assert annotated(report, asm=True, everything=True).count("NOP") == 1000


def test_code_with_no_lines_shows_its_instructions_unasked(pipeline):
    page = words_of(annotated(timed(pipeline, has_lines=False)))
    assert re.search(r"machine code with no line .* 54% \S+ 0010 LDG.* 30% \S+ 0030 BAR", page)


def test_source_and_instructions_stay_text(pipeline):
    page = annotated(timed(pipeline), asm=True)
    assert page.count(r"\x1b[2J[bold red]x[/]</script>") == 2
    assert not {"\x1b", "\u202e"} & set(page + pyanalysis.to_text(timed(pipeline)))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("time-by-line", {"file": "k.cl", "line": "5", "fraction": "0.6", "vector_fraction": "0.25"}),
        ("time-by-loop", {"first_line": "4", "last_line": "7", "fraction": "0.9"}),
        ("machine-code", {"address": "0", "text": "S2R R0, SR_TID.X", "line": "2"}),
    ],
)
def test_csv_has_a_table_for_lines_for_loops_and_for_instructions(pipeline, table, expected):
    csv_report.write(timed(pipeline, on_cpu=True), stream := io.StringIO(), table=table)
    assert expected.items() <= next(csv.DictReader(stream.getvalue().splitlines())).items()


def test_a_real_run_that_was_only_sampled_is_shown_at_the_lines_of_its_host_file(trace, tmp_path):
    (tmp_path / "app.py").write_text(
        script("""
        source = '''
        kernel void spin(global float *a) {
            float x = a[get_global_id(0)];
            for (int i = 0; i < 20000; i++) x = x / 1.0001f + 3.0f;
            a[get_global_id(0)] = x;
        }'''
        launch(build(source), "spin", (256,), (16,), buffer(np.ones(256, np.float32)))
        """)[-1]
    )
    lines = (tmp_path / "app.py").read_text().splitlines()
    (hot,) = [number for number, line in enumerate(lines, 1) if "20000" in line]
    checkpointed(trace, python(tmp_path / "app.py"), cwd=tmp_path)
    clprof("replay", trace, "--sections", "samples")
    assert re.search(rf"top line +app\.py:{hot} +for .*\n +\d+% of the time", clprof("report", trace).stdout)
    page = clprof("annotate", trace, "-k", "spin", "--asm").stdout
    assert re.search(rf"% .* {hot} +for \(.* [0-9a-f]{{4,}}  v?div[sp]s .* {hot + 1} +a\[", page, re.DOTALL)
