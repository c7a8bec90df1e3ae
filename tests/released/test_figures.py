"""The trace of format 1 gives the figures that the first release gave, whose reports are in reports/."""

import json
from pathlib import Path

import pytest

import pyanalysis
from tests.support import clprof

REPORTS = Path(__file__).with_name("reports")
PROSE = {
    *("message", "evidence", "change", "explanation", "remedy"),
    *("reason", "instrumented_reason", "architecture_note", "pattern_text"),
}
GONE = "no such key"


def leaves(value, path=()):
    """Findings go by their ids, so that a new one may be ranked among them."""
    if isinstance(value, dict) and value:
        parts = value.items()
    elif path == ("findings",):
        parts = [(one["id"], one) for one in value]
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        parts = enumerate(value)
    else:
        return {path: value}
    return {place: leaf for key, part in parts for place, leaf in leaves(part, (*path, key)).items()}


def changes(old, new):
    """Prose may be reworded, and what was unknown or empty may be filled in.

    The first release priced a modelled GPU's advice in the time of the CPU that ran. It now has no time.
    """
    today = leaves(new)
    keys = {path[:length] for path in today for length in range(len(path) + 1)}
    for path, was in leaves(old).items():
        is_prose = path[-1] in PROSE or path == ("next", "command")
        if path[-1] == "estimated_saving_ns" and today.get((*path[:-1], "applies_to"), "device") != "device":
            is_kept = today[path] is None
        elif is_prose or was in (None, {}) or (was == [] and path[-1].endswith("notes")):
            is_kept = path in keys
        else:
            is_kept = today.get(path, GONE) == (pytest.approx(was, rel=1e-9) if type(was) is float else was)
        if not is_kept:
            yield f"{'.'.join(map(str, path))}: {was!r} became {today.get(path, GONE)!r}"


@pytest.mark.parametrize("arch", [None, "sm_90", "gfx1030"])
def test_format_1_gives_the_released_figures(format_1, arch, monkeypatch):
    monkeypatch.chdir(format_1.parent)
    old = json.loads((REPORTS / f"{arch or 'own'}.json").read_text())
    printed = clprof("report", format_1.name, "--format", "json", *(["--arch", arch] if arch else [])).stdout
    for new in json.loads(printed), pyanalysis.to_dict(pyanalysis.analyse(format_1.name, arch=arch)):
        changed = list(changes(old, new))
        assert not changed, "\n".join(changed)
