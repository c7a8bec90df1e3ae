"""Preprocess a unit as the device would, keeping track of where each line came from."""

import os
import re
import shutil
import subprocess
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from pyanalysis.grouping import grouped
from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.opencl.build_options import BuildOptions
from pyanalysis.text import decode

MAIN = "<stdin>"
"""The preprocessor's name for the unit's own source."""

MacroProbe = Callable[[Collection[str]], Mapping[str, str | None]]

_FEATURE_TESTS = ("__has_builtin", "__has_extension", "__has_feature", "__has_attribute")
_NOT_PROBED = re.compile(r"defined|_Pragma|__(FILE|LINE|COUNTER|VA_ARGS|VA_OPT)__|__(has|is)_\w+")
_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:el)?if(?:n?def)?\b(.*)", re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)
_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_NAME = re.compile(rf"\b(?:(?:{'|'.join(_FEATURE_TESTS)})\s*\(\s*\w+\s*\)|[A-Za-z_]\w*)", re.ASCII)
_INTEGER_EXPRESSION = re.compile(r"(?:\b(?:0[xX][0-9a-fA-F]+|\d+)[uUlL]*\b|[-+*/%()<>|&^~! ])*")
_MARKER = re.compile(rb'# (\d+) "((?:\\.|[^"\\])*)"( 1\b)?')
_DEFINED = re.compile(rb"#define (\w+)(\(?)")
_DROPPED = re.compile(rb"\s*#\s*(?:define|undef|ident|pragma\s+(?:(?:no)?unroll|clang\s+loop|GCC\s+unroll))")
_ERROR = re.compile(r"^(.*?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
_LANGUAGE = ("-x", "c", "-std=gnu99", "-trigraphs")
# Padded, so that columns stay where they are.
_DIGRAPHS = {b"<%": b"{ ", b"%>": b" }", b"<:": b"[ ", b":>": b" ]"}
_LITERAL_OR_DIGRAPH = re.compile(rb""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|<%|%>|<:|:>""")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")


@dataclass
class Preprocessed:
    text: bytes = b""
    line_places: list[tuple[str, int]] = field(default_factory=list)
    """The file and line of each line of `text`."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The content of each file that was read."""
    takes_arguments: dict[str, bool] = field(default_factory=dict)
    """Whether each macro that was defined is function-like."""
    flags: list[str] = field(default_factory=list)
    """The `-D` and `-U` that stood for the device's own macros."""


def preprocess(unit: TranslationUnit, options: BuildOptions, probe: MacroProbe) -> Preprocessed:
    """Only the macros that conditions test are taken from the device: it expands the others itself."""
    macros: Mapping[str, str | None] = {}
    # The application's `-I` folders may be gone, or closed to us.
    given = [
        pair
        for pair in options.preprocessor
        if pair[0] != "-I" or os.access(Path(unit.folder or "", pair[1]), os.X_OK)
    ]
    while True:
        finished = _run(unit, [*_flags(macros), *chain(*given)])
        result = _read_output(unit, finished.stdout)
        # An answer may switch on an include that tests further names.
        tested = _tested_names(result.files.values(), options.definitions)
        if tested <= macros.keys():
            break
        macros = probe(tested | macros.keys())
    if finished.returncode:
        raise _failure(decode(finished.stderr))
    result.flags = _flags(macros)
    if unit.originals is not None:
        result.files |= {name or MAIN: content for name, content in unit.originals.items()}
    return result


def _tested_names(files: Iterable[bytes], definitions: Iterable[str]) -> set[str]:
    """The names in conditions, and those that they can expand to."""
    joined = b"\n".join(b"\n".join(file.splitlines()) for file in files).replace(BOM_UTF8, b"")
    text = _COMMENT_OR_STRING.sub(" ", joined.decode("latin-1").replace("\\\n", ""))
    bodies = grouped([*_DEFINITION.findall(text), *(given.partition("=")[::2] for given in definitions)])
    pending = _CONDITION.findall(text)
    found: set[str] = set()
    while pending:
        names = {"".join(name.split()) for name in _NAME.findall(pending.pop())} - found
        found |= names
        pending += [body for name in names for body in bodies.get(name, ())]
    return {name for name in found if not _NOT_PROBED.fullmatch(name)}


def _flags(macros: Mapping[str, str | None]) -> list[str]:
    flags = [flag for test in _FEATURE_TESTS for flag in (f"-U{test}", f"-D{test}(x)=__clprof{test}_##x")]
    for name, value in sorted(macros.items()):
        if name.endswith(")"):
            flags.append(f"-D__clprof{name[:-1].replace('(', '_')}={value or 0}")
        elif name == "true":
            flags.append("-Dtrue=1")
        elif value is None:
            flags.append(f"-U{name}")
        else:
            # Other values, such as a driver's private name for `max`, mean nothing to our parser.
            flags += [f"-U{name}", f"-D{name}={value if _INTEGER_EXPRESSION.fullmatch(value) else name}"]
    return flags


def _run(unit: TranslationUnit, flags: list[str]) -> subprocess.CompletedProcess[bytes]:
    program = next(filter(None, map(shutil.which, ("cc", "gcc", "clang", "cpp"))), None)
    if program is None:
        raise RewriteError("no C preprocessor was found; install a C compiler, such as gcc")
    command = [program, "-E", "-dD", "-w", *_LANGUAGE, "-undef", "-nostdinc", *flags, "-I.", "-"]
    environment = {name: value for name, value in os.environ.items() if name not in _SEARCH_VARIABLES}
    # Drivers take the source as a C string.
    source = unit.source.partition(b"\0")[0]
    return subprocess.run(
        command, input=source, capture_output=True, cwd=unit.folder, env=environment | {"LC_ALL": "C"}
    )


def _read_output(unit: TranslationUnit, output: bytes) -> Preprocessed:
    """Blank every directive but the pragmas that bear on meaning: a loop's may name a macro that is gone."""
    result = Preprocessed(files={MAIN: unit.source})
    lines = []
    file, number = MAIN, 1
    for line in output.split(b"\n"):
        if marker := _MARKER.match(line):
            file, number = unescape(marker[2]), int(marker[1])
            if marker[3] and file not in result.files and (path := Path(unit.folder or "", file)).is_file():
                result.files[file] = path.read_bytes()
            continue
        if defined := _DEFINED.match(line):
            result.takes_arguments[defined[1].decode()] = bool(defined[2])
        if line.strip() and not _DROPPED.match(line):
            lines.append(_LITERAL_OR_DIGRAPH.sub(lambda found: _DIGRAPHS.get(found[0], found[0]), line))
            result.line_places.append((file, number))
        number += 1
    result.text = b"\n".join(lines) + b"\n"
    return result


def unescape(quoted: bytes) -> str:
    def character(escape: re.Match[bytes]) -> bytes:
        if len(escape[1]) == 3:
            return bytes([int(escape[1], 8) & 0xFF])
        return {b"n": b"\n", b"t": b"\t"}.get(escape[1], escape[1])

    return os.fsdecode(_ESCAPE.sub(character, quoted))


def _failure(log: str) -> RewriteError:
    if error := _ERROR.search(log):
        return RewriteError(f"the preprocessor refused it: {error[3]}", error[1], int(error[2]))
    return RewriteError(f"the preprocessor failed: {log.strip().partition(chr(10))[0]}")
