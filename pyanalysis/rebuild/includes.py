"""Give a compiler the recorded includes of a source, whatever files there are today."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pyanalysis.rebuild.true_lines import line_directive
from pyanalysis.trace.sources import LINE_END, RecordedUnit

# The rest of the line stays, because a comment may begin or end there.
_INCLUDE = re.compile(rb'#\s*include\s*("[^"]*"|<[^>]*>|.*?(?=/[/*]|\*/|$))')
_CHOOSER = b"""#define __clprof_quote(x) #x
#define __clprof_spell(x) __clprof_quote(x)
#include __clprof_spell(%s)
"""


def header_paths(unit: RecordedUnit, folder: Path) -> dict[str, Path]:
    """Where `lay_out` puts each included file. It has one more line there, at its top."""
    return {name: folder / f"{number}.h" for number, name in enumerate(unit.files)}


def lay_out(unit: RecordedUnit, folder: Path) -> bytes:
    """Write a unit's includes into `folder`, under names of our own, and give a source that names them."""
    folder.mkdir()
    source, files = laid_out(unit, folder)
    for path, content in files.items():
        # A name that cannot be a path is left for the compiler to report.
        with suppress(OSError, ValueError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return source


def laid_out(unit: RecordedUnit, folder: Path) -> tuple[bytes, dict[Path, bytes]]:
    """The source that `lay_out` gives, and the files that it writes."""
    places = header_paths(unit, folder)
    written: dict[Path, bytes] = {}

    def redirected(parent: str | None, content: bytes) -> bytes:
        lines = LINE_END.split(content.removeprefix(BOM_UTF8))
        for index, ((file, number), names) in enumerate(unit.includes.items()):
            if file != parent or not 0 < number <= len(lines):
                continue
            line, later = lines[number - 1], number
            while line.endswith(b"\\") and later < len(lines):
                line, lines[later], later = line[:-1] + lines[later], b"", later + 1
            if match := _INCLUDE.search(line):
                files = {spelling: places[name] for spelling, name in names.items()}
                target = _choice(match[1], files, folder / str(index), written)
                line = b'%s#include "%s" %s' % (line[: match.start()], bytes(target), line[match.end() :])
            lines[number - 1] = line
        return b"\n".join(lines)

    for name, content in unit.files.items():
        written[places[name]] = named(name, redirected(name, content))
    return redirected(None, unit.source) if unit.includes else unit.source, written


def named(name: str, source: bytes) -> bytes:
    """The source, calling itself `name` in the compiler's messages and line tables."""
    return b"%s\n%s\n" % (line_directive(name, 1), source.removeprefix(BOM_UTF8))


def _choice(operand: bytes, files: Mapping[bytes, Path], folder: Path, written: dict[Path, bytes]) -> Path:
    """A header that includes whichever of `files` the compiler's own macros make `operand` spell.

    Quoted once more, every spelling is a relative path, even `"/opt/a.h"` or `<a.h>`.
    """
    if len(set(files.values())) == 1:
        return next(iter(files.values()))
    # The extra depth keeps a spelling with `..` inside the folder.
    folder = folder.joinpath(*"_" * max(spelling.count(b"..") for spelling in files))
    headers = {
        b"./" + spelling.replace(b'"', b'\\"'): b'#include "%s"\n' % bytes(path)
        for spelling, path in files.items()
    }
    headers[b"choice.h"] = _CHOOSER % operand
    written |= {folder / os.fsdecode(name): content for name, content in headers.items()}
    return folder / "choice.h"
