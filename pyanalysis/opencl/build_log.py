"""A compiler's log in one line."""

import re

DRIVERS_FILE = re.compile(r"(?:<kernel>|<source>|(?<!\S)\S*tempfile\S*\.cl)(?=:\d)")
"""The name under which a driver compiled a source."""

# An earlier warning may quote a line with a variable named `error`.
_ERRORS = [
    re.compile(rf"^.*(?:{mark}|Cannot find symbol).*$", re.MULTILINE | re.IGNORECASE)
    for mark in (r"\berror *: ", r"\berror\b")
]


def first_error(log: str) -> str:
    found = next(filter(None, (pattern.search(log) for pattern in _ERRORS)), None)
    return found[0].strip() if found else log.strip().partition("\n")[0]
