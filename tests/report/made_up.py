"""Traces written by hand, for times and endings that no driver gives on request."""

from collections import defaultdict

from pyanalysis.trace import schema
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.trace.storage.writer import table_of, write_table

START_NS = 1_000_000_000
DEVICE_START_NS = 5_000_000_000_000
CPU, GPU = 2, 4


class MadeUpProcess:
    """A process whose commands run one after another, unless a test says otherwise."""

    def __init__(self, trace, pid=100, command=(b"./app",), device="Some CPU", device_type=CPU):
        self.trace = folder.create(trace)
        self.path = folder.make_private(trace / str(pid))
        self.rows = defaultdict(list)
        self.now_ns, self.device_ns = START_NS, DEVICE_START_NS
        self.add(
            "process",
            pid=pid,
            parent_pid=1,
            host="host",
            command=b"".join(word + b"\0" for word in command),
            directory=b"/",
            start_ns=START_NS,
            start_unix_ns=pid,
            way_in="layer",
        )
        self.device = self.object("device")
        self.add("devices", id=self.device, name=device, type=device_type, compute_units=4)
        self.queue = self.object("queue", device=self.device)

    def add(self, table, **row):
        self.rows[table].append(row)
        return len(self.rows[table])

    def object(self, kind, **fields):
        number = len(self.rows["objects"]) + 1
        made = {"function": "clCreate", "thread": 1, "created_ns": self.now_ns}
        return self.add("objects", id=number, kind=kind, handle=number, **made, **fields)

    def kernel(self, name, source=b"source", options=b""):
        code = BlobStore(self.trace).add(source)
        build = self.add(
            "builds",
            id=len(self.rows["builds"]) + 1,
            program=self.object("program"),
            device=self.device,
            step="build",
            form="source",
            code=code,
            identity=code,
            options=options,
            directory=b"/",
            start_ns=self.now_ns,
            result=0,
        )
        return self.object("kernel", name=name, build=build)

    def shape(self, kernel, items=1024, local=None, offset=0):
        sizes = {"global_x": items, "global_y": 1, "global_z": 1, "local_x": local}
        offsets = {"offset_x": offset, "offset_y": 0, "offset_z": 0}
        return self.add(
            "shapes", id=len(self.rows["shapes"]) + 1, kernel=kernel, dimensions=1, **sizes, **offsets
        )

    def call(self, function, duration_ns=100, result=0, thread=1, start_ns=None, arguments=b""):
        start_ns = self.now_ns if start_ns is None else start_ns
        when = {"start_ns": start_ns, "duration_ns": duration_ns}
        self.add("calls", function=function, thread=thread, result=result, arguments=arguments, **when)
        self.now_ns = max(self.now_ns, start_ns + duration_ns)

    def launch(self, shape, duration_ns=1000, **options):
        self.command("clEnqueueNDRangeKernel", "launch", duration_ns, shape=shape, **options)

    def command(self, function, kind, duration_ns, *, outcome="completed", times=None, timed=True, **fields):
        """With an `outcome` of None it gets no completion. `times` replaces the device's start and end."""
        number = len(self.rows["commands"]) + 1
        enqueued = {"function": function, "thread": 1, "enqueue_ns": self.now_ns, "queue": self.queue}
        self.add("commands", id=number, kind=kind, timed=timed, **enqueued | fields)
        self.call(function, result=-52 if outcome == "rejected" else 0)
        start_ns, end_ns = times or (self.device_ns, self.device_ns + duration_ns)
        self.device_ns += duration_ns + 10
        self.now_ns += duration_ns
        if outcome and (timed or outcome == "rejected"):
            device_times = {"start_ns": start_ns, "end_ns": end_ns} if outcome == "completed" else {}
            self.add(
                "completions",
                command=number,
                outcome=outcome,
                status=0,
                observed_ns=self.now_ns,
                **device_times,
            )

    def finish(self, complete=True):
        if complete:
            self.add("notes", time_ns=self.now_ns, code="exit", message="")
        for name, rows in self.rows.items():
            spec = schema.PROCESS_TABLES[name]
            write_table(self.path, spec, table_of(spec, rows))
        return self.trace
