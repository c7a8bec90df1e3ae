"""`export --format parquet`, read back by DuckDB."""

import shutil
from collections import Counter

import duckdb
import pytest

import pyanalysis
from tests.support import ROOT, clprof, compile_c, record


def export(trace, output, **options):
    return clprof("export", trace, "--format", "parquet", "-o", output, **options)


def query(data, table, columns="*", rest=""):
    with duckdb.connect() as database:
        return database.sql(f"SELECT {columns} FROM '{data}/{table}/**/*.parquet' {rest}").fetchall()


@pytest.fixture(scope="module")
def data(varied, tmp_path_factory):
    output = tmp_path_factory.mktemp("parquet") / "data"
    export(varied, output)
    return output


def test_duckdb_finds_every_value_of_every_table(varied, data):
    trace = pyanalysis.open(varied)
    assert trace.accesses.num_rows
    for name in trace.table_names:
        table = trace.table(name)
        found = query(data, name, ", ".join(f'"{column}"' for column in table.column_names))
        assert Counter(map(repr, found)) == Counter(repr(tuple(row.values())) for row in table.to_pylist()), (
            name
        )


def test_side_files_are_tables_too(varied, data):
    blobs = {path.name: path.read_bytes() for path in (varied / "blobs").iterdir()}
    assert dict(query(data, "blobs", "name, content")) == blobs
    assert query(data, "runs", "rank, exit_status") == [(0, 0)]


def test_launch_loop_takes_at_most_eight_bytes_a_call(trace, tmp_path):
    record(trace, [compile_c(ROOT / "benchmarks/overhead/host.c"), "launches", "29000"])
    export(trace, tmp_path / "data")
    counts = dict(query(tmp_path / "data", "calls", "function, count(*)", "GROUP BY function"))
    assert (counts["clEnqueueNDRangeKernel"], counts["clSetKernelArg"]) == (30_000, 150_000)
    assert sum(path.stat().st_size for path in (tmp_path / "data").rglob("*.parquet")) <= 8 * sum(
        counts.values()
    )


def test_existing_data_is_never_overwritten(varied, data):
    assert "already" in export(varied, data, status=1).stderr


def test_altered_blob_is_named_and_the_rest_is_exported(varied, trace, tmp_path):
    shutil.copytree(varied, trace)
    blob = min((trace / "blobs").iterdir())
    blob.write_bytes(bytes(blob.stat().st_size))
    assert f"{blob.name} was altered" in export(trace, tmp_path / "data").stderr
    assert query(tmp_path / "data", "calls", "count(*)") == [(pyanalysis.open(varied).calls.num_rows,)]
