"""Users' text made safe to show, and numbers made easy to read."""

import signal
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath

UNKNOWN = "-"
"""How a figure that is not known is shown."""
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


def decode(raw: bytes) -> str:
    """Bytes of unknown encoding as text, with invalid UTF-8 spelled as `\\xNN`."""
    return raw.decode("utf-8", "backslashreplace")


def printable(text: str) -> str:
    """`text` with each control character spelled out, so that no terminal acts on it."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _HIDDEN_CATEGORIES else char for char in text
    )


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _scaled(value: float, step: int, units: tuple[str, ...]) -> str:
    index = 0
    while abs(value) >= 999.5 and index < len(units) - 1:
        value /= step
        index += 1
    digits = 0 if index == 0 or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{digits}f} {units[index]}"


def duration(ns: float) -> str:
    return _scaled(ns, 1000, ("ns", "µs", "ms", "s"))


def size(byte_count: float) -> str:
    return _scaled(byte_count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def rate(bytes_per_second: float) -> str:
    return _scaled(bytes_per_second, 1000, ("B/s", "kB/s", "MB/s", "GB/s", "TB/s"))


def times(speed_up: float | None) -> str:
    if speed_up is None:
        return UNKNOWN
    return f"{speed_up:,.{2 if speed_up < 9.995 else 1 if speed_up < 99.95 else 0}f}×"


def percent(fraction: float) -> str:
    return f"{fraction * 100:.1f}".removesuffix(".0") + "%"


def sizes(extents: Sequence[int]) -> str:
    return "×".join(map(str, extents))


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 launch`, `1,024 launches`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + ('es' if noun.endswith(('ch', 's')) else 's')}"


def listed(words: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def share(part: float | None, whole: float) -> str:
    """A whole percentage."""
    if part is None or not whole:
        return UNKNOWN
    return "<1%" if 0 < part < whole / 200 else f"{part / whole:.0%}"


def place(file: str | None, line: int | None) -> str:
    name = PurePosixPath(file or "").name or file or "source"
    return f"{name}:{line}" if line else name
