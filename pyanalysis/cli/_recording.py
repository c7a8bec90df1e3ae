"""What `record`, `run` and `demo` share: their options, and the steps around a recording.

The application waits for this module to load, so what needs numpy or pyarrow is imported where it is used.
"""

import argparse
import contextlib
import errno
import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from pyanalysis.cli import _options
from pyanalysis.cli._output import say
from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.record import environment, session, watch
from pyanalysis.startup import make_libraries_frugal
from pyanalysis.text import printable

_OUT_OF_MEMORY = (
    "the application has ended and its trace is kept, but clprof itself ran out of memory. "
    "Raise `ulimit -v` or `ulimit -d`, and use `clprof replay` and `clprof report`."
)


_SELECTION = ("kernel", "launch_skip", "launch_count")
_LAYER_OPTIONS = (*_SELECTION, "checkpoint_budget", "time_every", "max_size", "stacks", "paused")


def add_output(parser: argparse.ArgumentParser) -> None:
    _options.add_output(parser, "DIR", "the trace's folder (default: clprof-APP-DATE-TIME)")
    parser.add_argument("--overwrite", action="store_true", help="replace the trace that DIR holds")


def add_layer_options(parser: argparse.ArgumentParser, *, always_checkpoints: bool = False) -> None:
    if not always_checkpoints:
        parser.add_argument(
            "--checkpoint", action="store_true", help="keep launches' data for `clprof replay`"
        )
    _options.add_selection(parser)
    parser.add_argument(
        "--time-every",
        metavar="N",
        type=_options.positive,
        help="time one launch in N of each kernel, which costs less; counts stay exact",
    )
    parser.add_argument(
        "--max-size",
        metavar="SIZE",
        type=_options.size,
        help="past this size of the trace, keep only totals",
    )
    parser.add_argument("--stacks", action="store_true", help="log the host's call stack with each call")
    parser.add_argument("--paused", action="store_true", help="log nothing until the program resumes clprof")
    parser.add_argument(
        "--pose",
        metavar="ARCH",
        help="have the device answer as this GPU for its type and limits, and model that GPU",
    )
    parser.add_argument(
        "--inject",
        choices=environment.INJECTION_METHODS,
        default="auto",
        help="how the layer gets into the application (default: auto, which serves every loader)",
    )


def add_replace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--replace",
        metavar="DIR",
        type=Path,
        action="append",
        help="run the kernels in DIR in place of the application's: "
        "from `clprof tune -o`, or from `clprof extract` and then edited; may be repeated",
    )


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- APP ARGS..."
    parser.add_argument("command", metavar="APP ARGS...", nargs=argparse.REMAINDER, help="the program to run")


def selects(args: argparse.Namespace) -> bool:
    return any(getattr(args, name) is not None for name in _SELECTION)


def layer_options(args: argparse.Namespace, *, checkpoint: bool) -> environment.LayerOptions:
    checkpoint = checkpoint or selects(args) or args.checkpoint_budget is not None
    given = {name: getattr(args, name) for name in _LAYER_OPTIONS}
    return {"checkpoint": checkpoint, "pose": _pose(args.pose), **given}


def _pose(name: str | None) -> str | None:
    if name is None:
        return None
    from pyanalysis.architectures import by_name, pose

    return pose.layer_value(by_name(name))


def request(args: argparse.Namespace, verb: str, *, checkpoint: bool) -> session.RecordRequest:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise UsageError(f"name the program to run: `clprof {verb} -- APP ARGS...`.")
    options = layer_options(args, checkpoint=checkpoint)
    prepare = _replacing(args.replace, args.output) if args.replace else None
    return session.RecordRequest(command, options, args.output, args.overwrite, args.inject, prepare=prepare)


def _replacing(named: list[Path], output: Path | None) -> Callable[[Path], None]:
    from pyanalysis.replacing import folders, plan

    for one in named:
        if output and one.resolve().is_relative_to(output.resolve()):
            raise UsageError(f"the new trace would take the place of {one}. Name another folder with -o.")
    wanted = folders.read(named)
    return lambda trace: plan.write(wanted, trace)


@contextlib.contextmanager
def only_reported() -> Iterator[None]:
    """Once the application has run, the exit status is its own, whatever fails here."""
    try:
        yield
    except (ClprofError, OSError, MemoryError) as error:
        lacks_memory = isinstance(error, MemoryError) or (
            isinstance(error, OSError) and error.errno == errno.ENOMEM
        )
        say(_OUT_OF_MEMORY if lacks_memory else str(error))
    except Exception:
        import traceback

        say("a fault in clprof follows. The trace is kept, and the application was not affected.")
        traceback.print_exc()


def record(wanted: session.RecordRequest, *, then_replays: bool = False) -> session.Recording:
    recording = session.record(wanted, say, meanwhile=_load_worker if then_replays else _load_quick_summary)
    make_libraries_frugal()
    trace = recording.trace
    if recording.cause:
        say(recording.cause.message)
    elif trace and recording.job and recording.job.rank == 0:
        verb = "replay" if wanted.options.get("checkpoint") else "report"
        say(f"the ranks record into {trace}. When the job has ended: clprof {verb} {shlex.quote(str(trace))}")
    return recording


def remember_sources(trace: Path | None) -> None:
    # Only a trace that gave out binaries, or that can be replayed, is worth the import of pyarrow.
    if trace and any(any(trace.glob(f"*/{table}*.arrows")) for table in ("binaries", "checkpoints")):
        with only_reported():
            from pyanalysis.trace.sources import remember_binary_sources

            remember_binary_sources(trace)


def end_without_replay(recording: session.Recording) -> None:
    remember_sources(recording.trace)
    _print_summary(recording)


def _print_summary(recording: session.Recording) -> None:
    if not (recording.trace and sys.stderr and watch.has_process(recording.trace)) or recording.job:
        return
    code = recording.cause.code if recording.cause else None
    if code == "never-enqueued":
        print(printable(f"Next: clprof calls {shlex.quote(str(recording.trace))}"), file=sys.stderr)
    # Of the empty recordings, only a crash has more to tell: the calls in flight.
    if code not in (None, "crashed"):
        return
    with only_reported():
        quick = _load_quick_summary()
        text = quick(recording.trace) if quick else None
        if text is None:
            from pyanalysis.report.summary import full

            text = full.summary(recording.trace)
        print(text, end="", file=sys.stderr, flush=True)


def _load_quick_summary() -> Callable[[Path], str | None] | None:
    """The quick summary, where its reader is installed. It loads while the driver starts."""
    try:
        from pyanalysis.report.summary import quick
    except ImportError:
        return None
    return quick.summary


def _load_worker() -> None:
    """The worker itself starts only after the application, whose cores and memory it would take."""
    import pyanalysis.worker.client  # noqa: F401


def check_arch(name: str | None) -> None:
    """A slip in the name must show before the application has run for an hour."""
    if name is not None:
        from pyanalysis import architectures

        architectures.by_name(name)
