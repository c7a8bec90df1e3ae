"""The names that clprof offers today, one a line, found only through its command line and its exports.

Lines are chosen so that an addition adds some and takes none away. At a release,
`python -m tests.released.interface` adds today's to the files in names/. No line ever leaves those files.
The files of words that test_names.py searches the source for are added to by hand.
"""

import dataclasses
import functools
import importlib
import inspect
import json
import re
import tempfile
import typing
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
from perfetto.protos.perfetto.trace import perfetto_trace_pb2

import pyanalysis
from tests.support import DATA, ROOT, clprof, record, run

NAMES = Path(__file__).with_name("names")
CSV_TABLES = (
    *("kernels", "shapes", "transfers", "calls", "call-sites", "ranges"),
    *("profiles", "lines", "comparisons", "findings", "processes", "ranks", "notes"),
)
FUNCTIONS_IN_THE_MANUAL = ("pyanalysis.pocl.make_usable", "pyanalysis.trace.arguments.by_name")


def unpack_format_1(folder):
    run(["tar", "-xf", DATA / "formats/1.tar.xz", "-C", folder])
    return folder / "1"


def _outputs(commands):
    """What each `clprof` command prints. Starting Python takes most of their time, so they overlap."""
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda words: clprof(*words, env={"COLUMNS": 1000}).stdout, commands))


def _keys(value, path):
    """Every key of a JSON value, as in `path.kernels[].name`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")


def _printed_keys(path, *commands):
    for printed in _outputs([*words, "--format", "json"] for words in commands):
        yield from _keys(json.loads(printed), path)


def options(_trace):
    verbs = re.findall(r"^  ([a-z-]+)  ", clprof("--help").stdout, re.MULTILINE)
    for verb, page in zip(verbs, _outputs([verb, "--help"] for verb in verbs), strict=True):
        yield verb
        for entry in re.findall(r"^  (-\S+(?: \S+)*)", page, re.MULTILINE):
            spellings = [spelling.partition(" ") for spelling in entry.split(", ")]
            value = spellings[-1][2]
            flags = [flag for flag, _, _ in spellings]
            for flag in flags:
                yield f"{verb} {flag} VALUE" if value else f"{verb} {flag}"
                yield from (f"{verb} {flag} is {other}" for other in flags if len(other) > len(flag))
                if value.startswith("{"):
                    yield from (f"{verb} {flag} {choice}" for choice in value.strip("{}").split(","))


def architectures(_trace):
    return (one["name"] for one in json.loads(clprof("occupancy", "--list", "--format", "json").stdout))


def diff_keys(trace):
    # Against a trace with no kernel, every finding is gone or new.
    empty = trace.with_name("empty")
    record(empty, ["true"])
    return _printed_keys("diff", ["diff", trace, trace], ["diff", trace, empty], ["diff", empty, trace])


def try_keys(trace):
    return _printed_keys("try", ["try", trace, "-k", "spread", "--local-size", 32, "--arch", "sm_90"])


def occupancy_keys(_trace):
    # Each has another limiter, so that each kind of step is advised.
    demands = (
        "--arch sm_90 --work-group-size 64 --registers 128",
        "--arch sm_90 --work-group-size 64 --local-bytes 40000",
        "--arch sm_90 --work-group-size 32",
        "--arch tahiti --work-group-size 256 --registers 16 --scalar-registers 100",
    )
    yield from _printed_keys("occupancy", *(["occupancy", *demand.split()] for demand in demands))
    yield from _printed_keys("list", ["occupancy", "--list"])


def launcher_keys(trace):
    alone, job = trace.with_name("alone"), trace.with_name("job")
    record(alone, ["true"])
    record(job, ["true"], env={"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2})
    for path in [*alone.glob("*.json"), *job.glob("*.json")]:
        yield from _keys(json.loads(path.read_text()), f"[{path.name}]")


def report_keys(trace):
    """The types also have the keys that only a GPU or an MPI job fills. test_figures.py reads real output."""
    return _members(pyanalysis.Report, "report", _classes_in(pyanalysis.analyse(trace)))


def _classes_in(value):
    if dataclasses.is_dataclass(value):
        parts = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
        return {type(value).__name__: type(value)} | _classes_in(parts)
    items = value if isinstance(value, tuple | list) else ()
    return {name: found for item in items for name, found in _classes_in(item).items()}


def _hints(figures, classes):
    """A name that its module imports only for the type checker is looked up in `classes`."""
    missing = {}
    while True:
        try:
            return typing.get_type_hints(figures, localns=missing)
        except NameError as error:
            missing[error.name] = classes.get(error.name, object)


def _members(hint, path, classes):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if dataclasses.is_dataclass(hint):
        hints = _hints(hint, classes)
        for field in dataclasses.fields(hint):
            if field.metadata.get("json", True):
                yield f"{path}.{field.name}"
                yield from _members(hints[field.name], f"{path}.{field.name}", classes)
    elif isinstance(origin, type) and issubclass(origin, Mapping):
        yield from _members(arguments[1], f"{path}.*", classes)
    else:
        inner = f"{path}[]" if hasattr(origin, "__iter__") else path
        for argument in arguments:
            yield from _members(argument, inner, classes)


def csv_columns(trace):
    printed = _outputs(["report", trace, "--format", "csv", "--table", table] for table in CSV_TABLES)
    for table, text in zip(CSV_TABLES, printed, strict=True):
        yield from (f"{table} {column}" for column in text.splitlines()[0].split(","))


def _columns(table, schema):
    return (f"{table} {field.name} {field.type}" for field in schema)


def table_columns(trace):
    opened = pyanalysis.open(trace)
    for name in opened.table_names:
        yield from _columns(name, opened.table(name).schema)
    yield from _columns("launches()", pyanalysis.launches(trace).schema)


def table_choices(_trace):
    """They are read from the manual's page of tables, which another test keeps equal to the code."""
    for section in (ROOT / "docs/tables.md").read_text().split("\n### ")[1:]:
        for column, choices in re.findall(r"^\| `(\w+)` \| choice.*One of (.*)", section, re.MULTILINE):
            yield from (f"{section.split()[0]} {column} {one}" for one in re.findall("`(.*?)`", choices))


def parquet_columns(trace):
    folder = trace.with_name("parquet")
    clprof("export", trace, "--format", "parquet", "-o", folder)
    for path in folder.rglob("*.parquet"):
        partition = re.sub(r"=\d+", "=N", str(path.parent.relative_to(folder)))
        yield from _columns(partition, pq.read_schema(path))


def perfetto_names(trace):
    path = trace.with_name("perfetto")
    clprof("export", trace, "--format", "perfetto", "-o", path)
    for packet in perfetto_trace_pb2.Trace.FromString(path.read_bytes()).packet:
        yield from (f"annotation {one.name}" for one in packet.interned_data.debug_annotation_names)
        yield from (f"category {one.name}" for one in packet.interned_data.event_categories)
        if name := packet.track_descriptor.name:
            yield f"track {name}"


def c_functions(_trace):
    """A project's own copy of clprof.h finds the library and its functions by name."""
    header, library = (Path(path.strip()) for path in _outputs([["env", "--header"], ["env", "--library"]]))
    symbols = run(["nm", "--dynamic", "--defined-only", library]).stdout.split()
    for result, name, parameters in re.findall(r"(\w+ \**)(clprof_\w+)\((.*)\) \{", header.read_text()):
        if name in symbols:
            yield f"{header.name} and {library.name}: {result}{name}({parameters})"


def python_names(trace):
    for name in pyanalysis.__all__:
        yield from _python_object(name, getattr(pyanalysis, name))
    for name in FUNCTIONS_IN_THE_MANUAL:
        module, _, function = name.rpartition(".")
        yield from _python_object(name, getattr(importlib.import_module(module), function))
    opened = pyanalysis.open(trace)
    yield from _signature("Trace", pyanalysis.Trace)
    yield from (f"Trace.{name}" for name in vars(opened) if not name.startswith("_"))
    if hasattr(opened.processes[0], "batches"):
        yield "Trace.processes[].batches"


def _python_object(name, value):
    yield name
    if inspect.isfunction(value):
        yield from _signature(name, value)
    elif inspect.isclass(value) and issubclass(value, Exception):
        yield from (f"{name} is a kind of {base.__name__}" for base in value.__mro__[1:-2])
    elif inspect.isclass(value):
        for member, found in inspect.getmembers(value):
            is_helper = inspect.isfunction(found) or isinstance(found, property | functools.cached_property)
            if is_helper and not member.startswith("_"):
                yield from _python_object(f"{name}.{member}", found)


def _signature(name, function):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    positional = [one for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
    required = {one.name for one in parameters if one.default is one.empty}
    for count in range(len(positional) + 1):
        given = [one.name for one in positional[:count]]
        if required <= set(given):
            yield f"{name}({', '.join(given)})"
    for one in parameters:
        if one.default is not one.empty:
            yield f"{name}(..., {one.name}={one.default!r})"


KINDS = (
    *(options, architectures, report_keys, diff_keys, try_keys, occupancy_keys, launcher_keys, csv_columns),
    *(table_columns, table_choices, parquet_columns, perfetto_names, c_functions, python_names),
)


def released(name):
    return set((NAMES / f"{name}.txt").read_text().splitlines())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        format_1 = unpack_format_1(Path(scratch))
        for kind in KINDS:
            listing = NAMES / f"{kind.__name__}.txt"
            listing.touch()
            listing.write_text("\n".join(sorted(released(kind.__name__) | set(kind(format_1)))) + "\n")
