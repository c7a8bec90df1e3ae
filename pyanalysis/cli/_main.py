"""Find the verb, parse its arguments, and turn failures into one sentence.

A verb's module has a docstring whose first line is its summary, `configure(parser)` and
`execute(args) -> int`. Only the chosen verb is imported, so none pays for another's imports.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import ClassVar, NoReturn
from weakref import WeakSet

from pyanalysis.cli._output import say, take_streams
from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.startup import hide_pandas, importing, make_libraries_frugal

_FIRST_VERBS = ("demo", "run", "record", "replay", "report", "tune")
_VERBS_WITHOUT_STDOUT = ("run", "record")
_PRINTING_VERBS = ("report", "annotate", "calls", "export")
"""They have nothing left to do once their reader has gone. The others' exit status is an answer."""
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
_READING_VERBS = (
    "report",
    "annotate",
    "calls",
    "check",
    "compile",
    "diff",
    "export",
    "extract",
    "launch",
    "replay",
    "try",
    "tune",
)
"""They start no application, which would inherit their environment."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


class _Stopped(BaseException):
    """A signal asks clprof to end. On its way up, this removes drafts and ends the worker."""

    under_way: ClassVar[WeakSet["_Stopped"]] = WeakSet()
    """One that a library has discarded leaves this set, so that the next signal is heeded."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.under_way.add(self)


def _stop(number: int, _frame: object) -> None:
    # `timeout` sends one to the process and one to its group, and the second must not cut the clean-up short.
    if not _Stopped.under_way:
        raise _Stopped(number)


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so."""
    caught = [number for number in _STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]

    def restore() -> None:
        while caught:
            signal.signal(caught.pop(), signal.SIG_DFL)

    for number in caught:
        signal.signal(number, _stop)
    os.register_at_fork(after_in_child=restore)
    try:
        yield
    finally:
        restore()


def verbs() -> dict[str, Path]:
    """Each verb's file, the everyday ones first. A trailing underscore keeps a name off Python's keywords."""
    files = {path.stem.rstrip("_"): path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    return {verb: files[verb] for verb in _FIRST_VERBS if verb in files} | files


def parser_for(verb: str) -> argparse.ArgumentParser:
    known = verbs()
    if verb not in known:
        raise UsageError(f"there is no verb '{verb}'. Choose from {', '.join(known)}.")
    module = importlib.import_module(f"pyanalysis.cli.{known[verb].stem}")
    parser = _Parser(prog=f"clprof {verb}", description=module.__doc__, allow_abbrev=False)
    module.configure(parser)
    parser.set_defaults(execute=module.execute)
    return parser


def _overview() -> str:
    import ast

    lines = ["usage: clprof VERB [options]", "", "Profile any OpenCL program.", ""]
    for verb, path in verbs().items():
        summary = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        lines.append(f"  {verb:<12}{summary.splitlines()[0]}")
    return "\n".join([*lines, "", "Start with `clprof run -- APP ARGS...`. Each verb takes --help."])


def _dispatch(words: Sequence[str]) -> int:
    if not words:
        print(_overview(), file=sys.stderr)
        return UsageError.exit_status
    if words[0] in ("-h", "--help", "help"):
        print(_overview())
        return 0
    if words[0] == "--version":
        from importlib.metadata import version

        print(f"clprof {version('clprof')}")
        return 0
    if words[0] in _READING_VERBS:
        make_libraries_frugal()
    with importing():
        parser = parser_for(words[0])
    args = parser.parse_args(words[1:])
    # Dask warns if a cluster has packages that its client lacks.
    if not getattr(args, "scheduler", None):
        hide_pandas()
    if sys.stdout is None and words[0] not in _VERBS_WITHOUT_STDOUT and not getattr(args, "output", None):
        raise ClprofError("stdout is closed, so there is nowhere to print.")
    # A kernel that `launch` runs in this process may never return to Python's handlers.
    with nullcontext() if words[0] == "launch" else _cleaning_up_on_signals():
        return int(args.execute(args))


def _fail(message: str, status: int) -> int:
    say(message)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    only_prints = bool(words) and words[0] in _PRINTING_VERBS
    take_streams(outlives_reader=not only_prints)
    try:
        status = _dispatch(words)
        if sys.stdout is not None:
            sys.stdout.flush()
    except ClprofError as error:
        return _fail(str(error), error.exit_status)
    except MemoryError:
        return _fail(
            "out of memory. Raise the limit, or record less with --max-size.", ClprofError.exit_status
        )
    except KeyboardInterrupt:
        return _fail("interrupted.", 128 + signal.SIGINT)
    except _Stopped as stopped:
        signal.raise_signal(stopped.number)
        return 128 + stopped.number
    except OSError as error:
        if only_prints and isinstance(error, BrokenPipeError):
            return 0
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}.", ClprofError.exit_status)
    except Exception as error:
        error.add_note("clprof: this is a bug in clprof. Please report it with the lines above.")
        raise
    return status
