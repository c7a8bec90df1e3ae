"""Names that a release has offered stay. The files in names/ list them, and new ones may be added freely."""

import ast
import functools
import re

import pytest

from tests.released.interface import KINDS, released
from tests.support import ROOT, clprof


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_released_names_are_still_offered(kind, format_1):
    gone = sorted(released(kind.__name__) - set(kind(format_1)))
    assert not gone, "\n".join(["These were released, and are gone:", *gone])


@pytest.mark.parametrize("kind", ["variables", "finding_ids", "note_codes", "status_words", "gpu_keys"])
def test_released_words_are_still_in_the_source(kind):
    """No one run gives all of these, so the source is searched for them."""
    gone = sorted(released(kind) - words_in_the_source())
    assert not gone, "\n".join(["These were released, and are gone:", *gone])


def test_version_is_printed():
    assert re.fullmatch(r"clprof \d+\.\d+\S*\n", clprof("--version").stdout)


@functools.cache
def words_in_the_source():
    """Every whole string literal, and each member of an enum as it is printed: `NO_TIMES` is `no-times`."""
    words = set()
    for path in (ROOT / "layer").rglob("*.[ch]"):
        words.update(re.findall(r'"([\w-]+)"', path.read_text()))
    for path in (ROOT / "pyanalysis").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant):
                words.add(node.value)
            elif isinstance(node, ast.ClassDef) and any("Enum" in ast.unparse(base) for base in node.bases):
                members = (one.targets[0] for one in node.body if isinstance(one, ast.Assign))
                words.update(ast.unparse(member).lower().replace("_", "-") for member in members)
    return words
