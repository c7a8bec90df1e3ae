"""Copy one checkpointed launch into a small trace of its own, to go with a bug report or to another machine.

It holds the kernel's source, the memory that the launch reached, and the application's command line.
"""

import argparse
from pathlib import Path

from pyanalysis import atomic
from pyanalysis.cli import _damage, _options, _replay_options, _replaying
from pyanalysis.errors import ClprofError
from pyanalysis.export.extract import extract
from pyanalysis.rebuild.source_files import editable, file_names
from pyanalysis.rebuild.splices import text_of
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.wording import some_of
from pyanalysis.text import printable, size
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.sources import remember_binary_sources, sources_of
from pyanalysis.trace.storage.folder import make_private


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    _replay_options.add_launch(parser)
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="a new or empty folder"
    )


def execute(args: argparse.Namespace) -> int:
    output = args.output
    with _damage.opened(args.trace) as trace:
        checkpoint = _replaying.chosen_launch(trace, args).checkpoint
        if output.is_symlink() or (output.exists() and not atomic.is_empty_folder(output)):
            raise ClprofError(f"{output} already exists. Name a new or empty folder with -o.")
        remember_binary_sources(trace.path)
        output.parent.mkdir(parents=True, exist_ok=True)
        with atomic.replacing_folder(output, overwrite=False) as draft:
            extract(checkpoint, draft)
            copies = _write_sources(checkpoint, draft)
        output.chmod(0o700)
        total_bytes = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
        print(
            printable(f"{_replaying.title(checkpoint)} is in {output} ({size(total_bytes)}), data included.")
        )
        if copies:
            print(printable(f"Its source, to edit for `try --source` or `run --replace`: {some_of(copies)}"))
        print(printable(f"Next: {Commands(output, ()).on_trace('replay')}"))
        return 0


def _write_sources(checkpoint: Checkpoint, trace: Path) -> list[str]:
    build = checkpoint.kernel.build
    sources = sources_of(checkpoint.process, build) if build else None
    units = editable(sources.units if sources else ())
    names = file_names(units)
    for text, name in names.items():
        make_private((trace / name).parent)
        atomic.write_file(trace / name, text_of(units, text))
    return list(dict.fromkeys(map(str, names.values())))
