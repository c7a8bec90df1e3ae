"""Print the variables that record a program without the launcher.

For a job script: eval "$(clprof env -o DIR)". Every OpenCL program started after that records into DIR.
"""

import argparse
import os
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from pyanalysis import native
from pyanalysis.cache import cache_folder, make_cache_folder
from pyanalysis.cli import _options, _recording
from pyanalysis.cli._output import say
from pyanalysis.errors import ClprofError
from pyanalysis.record import environment, output

_HEADER = native.FOLDER.with_name("include") / "clprof.h"


def _for_systemd(name: str, value: str) -> str:
    escaped = re.sub(r'[\\"]', r"\\\g<0>", value).replace("%", "%%").replace("\n", "\\n")
    return f'Environment="{name}={escaped}"'


_FORMATS: dict[str, Callable[[str, str], str]] = {
    "shell": lambda name, value: f"export {name}={shlex.quote(value)}",
    "systemd": _for_systemd,
    "plain": lambda name, value: f"{name}={value}",
}


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_output(parser, "DIR", "the trace's folder (default: CLPROF_OUTPUT, else a new name)")
    _recording.add_layer_options(parser)
    parser.add_argument(
        "--format", choices=_FORMATS, default="shell", help="how to write them (default: shell)"
    )
    paths = parser.add_mutually_exclusive_group()
    paths.add_argument("--library", action="store_true", help="print only the layer's path")
    paths.add_argument("--header", action="store_true", help="print only the path of clprof.h, for C and C++")


def execute(args: argparse.Namespace) -> int:
    if args.header:
        _write([str(_HEADER)])
        return 0
    if args.library:
        _write([str(native.library(native.PRELOAD if args.inject == "preload" else native.LAYER))])
        return 0
    trace = args.output or Path(os.environ.get(environment.OUTPUT) or output.dated_name("trace"))
    options = _recording.layer_options(args, checkpoint=args.checkpoint)
    variables = environment.injection_variables(
        args.inject, environment.without_layer(os.environ), _lasting_folder
    )
    variables |= environment.option_variables(trace, options)
    _write([_FORMATS[args.format](name, value) for name, value in variables.items()])
    if sys.stdout.isatty():
        say(f"when programs have run with these: clprof report {shlex.quote(str(trace))}")
    return 0


def _write(lines: list[str]) -> None:
    """A path need not be text."""
    sys.stdout.buffer.write(os.fsencode("".join(f"{line}\n" for line in lines)))
    sys.stdout.flush()


def _lasting_folder() -> Path:
    import tempfile

    try:
        return Path(tempfile.mkdtemp(prefix="env-", dir=make_cache_folder()))
    except OSError as error:
        raise ClprofError(
            f"{cache_folder()} cannot be written ({error.strerror}). Name another folder in XDG_CACHE_HOME."
        ) from None
