"""A compiler's log in one line."""

import re

DRIVERS_FILE = re.compile(r"(?:<kernel>|<source>|\S*tempfile\S*\.cl)(?=:\d)")
"""The name under which a driver compiled a source."""

_ERROR = re.compile(r"^.*(?:\berror\b|Cannot find symbol).*$", re.MULTILINE | re.IGNORECASE)


def first_error(log: str) -> str:
    found = _ERROR.search(log)
    return found[0].strip() if found else log.strip().partition("\n")[0]
