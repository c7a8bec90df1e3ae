"""Run a case with and without clprof, and read what was recorded with nothing but pyarrow."""

from collections import Counter
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from tests import icd
from tests.support import compile_c, record, run

HOSTS = Path(__file__).with_name("hosts")


def case(host, *words):
    """The command for one case of `hosts/HOST.c`."""
    return [compile_c(HOSTS / f"{host}.c", flags=icd.HOST_FLAGS), *words]


def unnoticed(trace, command, *flags, status=0, **options):
    """Record `command`, whose output and status must be what they are without clprof."""
    __tracebackhide__ = True
    plain = run(command, status=status, **options)
    layered = record(trace, command, *flags, status=status, **options)
    assert layered.stdout == plain.stdout
    return Recorded(trace, layered)


class Recorded:
    def __init__(self, trace, result=None):
        self.trace = trace
        self.stdout, self.stderr = (result.stdout, result.stderr) if result else (None, None)
        self.processes = [ProcessFiles(path.parent) for path in sorted(trace.glob("*/process.arrows"))]

    @property
    def process(self):
        (only,) = self.processes
        return only


class ProcessFiles:
    def __init__(self, folder):
        self.folder = folder

    def tables(self, name):
        for path in (*self.folder.glob(f"{name}.arrows"), *self.folder.glob(f"{name}-*.arrows")):
            table = pa.ipc.open_stream(pa.memory_map(str(path))).read_all()
            table.validate(full=True)
            yield table

    def rows(self, name):
        return [row for table in self.tables(name) for row in table.to_pylist()]

    @cached_property
    def call_counts(self):
        counts = Counter()
        for table in self.tables("calls"):
            for entry in table["function"].cast(pa.string()).value_counts().to_pylist():
                counts[entry["values"]] += entry["counts"]
        return counts

    @cached_property
    def calls(self):
        return sorted(self.rows("calls"), key=lambda call: call["start_ns"])

    @cached_property
    def commands(self):
        """In the order of their enqueues, each with the columns of its completion, if it has one."""
        rows = self.rows("completions")
        completions = {row["command"]: row for row in rows}
        assert len(completions) == len(rows), "a command completed twice"
        commands = sorted(self.rows("commands"), key=lambda command: command["enqueue_ns"])
        assert len({command["id"] for command in commands}) == len(commands), "two commands share an id"
        return [command | completions.get(command["id"], {"outcome": None}) for command in commands]

    @property
    def launches(self):
        return [command for command in self.commands if command["kind"] == "launch"]

    @property
    def complete(self):
        return any(note["code"] == "exit" for note in self.rows("notes"))


def timed(commands):
    return [
        one
        for one in commands
        if one["outcome"] == "completed" and 0 < (one["start_ns"] or 0) <= one["end_ns"]
    ]
