"""The report as JSON. Keys are the model's field names, and what is unknown is null."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from pyanalysis.profile.accesses import CoalescingFigures
from pyanalysis.profile.occupancy import Occupancy
from pyanalysis.report.model import Report

FORMAT_VERSION = 1
"""Keys are only ever added under one version."""


def write(report: Report, stream: TextIO) -> None:
    # ASCII, so that no control character or stray surrogate in a user's text reaches a terminal.
    stream.write(json.dumps(to_dict(report), indent=1, allow_nan=False) + "\n")


def to_dict(report: Report) -> dict[str, Any]:
    document = {"format_version": FORMAT_VERSION, **plain(report)}
    for profile in document["profiles"]:
        # Scripts index these without looking, so they keep their keys when nothing is known.
        profile["coalescing"] = profile["coalescing"] or _unknown(CoalescingFigures)
        profile["occupancy"] = profile["occupancy"] or _unknown(Occupancy)
    return document


def plain(value: Any) -> Any:
    """Any part of a report as dictionaries, lists, strings and numbers."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in _keys(value.__class__)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, Path):
        return str(value)
    return [plain(item) for item in value]


@cache
def _keys(figures: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(figures) if field.metadata.get("json", True))


def _unknown(figures: type) -> dict[str, str | None]:
    return dict.fromkeys(_keys(figures)) | {"origin": "model"}
