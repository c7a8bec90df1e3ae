"""Unified diffs that `patch -p1` applies, whatever the file's line ends, encoding or name."""

import difflib
import os
import re
from pathlib import Path

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_UNSAFE_IN_NAME = re.compile(rb'[\0-\x1f"\\]')


def unified_diff(name: Path, old: bytes, new: bytes) -> bytes:
    before, after = (_LINE.findall(one) for one in (old, new))
    hunks = list(difflib.diff_bytes(difflib.unified_diff, before, after))[2:]
    lines = (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in hunks)
    return b"--- %s\n+++ %s\n%s" % (_spelled("a" / name), _spelled("b" / name), b"".join(lines))


def _spelled(path: Path) -> bytes:
    """As git does: a tab ends a name with spaces, and quotes hold one with worse."""
    name = os.fsencode(path)
    if _UNSAFE_IN_NAME.search(name) or name.endswith(b" "):
        return b'"%s"' % _UNSAFE_IN_NAME.sub(lambda found: b"\\%03o" % found[0][0], name)
    return name + b"\t" * (b" " in name)
