"""What the manual says of the tree as a whole."""

import ast
import re
import runpy

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "pyanalysis"
MAY_IMPORT = {
    "trace": set(),
    "record": {"trace"},
    "metrics": {"trace"},
    "findings": {"metrics", "trace"},
    "report": {"findings", "metrics", "trace"},
    "counters": {"trace", "pyopencl"},
    "instrument": {"metrics", "trace", "pyopencl"},
    "replay": {"counters", "instrument", "trace", "pyopencl"},
}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    names = (name for path in (PACKAGE / part).rglob("*.py") for name in imported_names(path))
    used = {name.removeprefix("pyanalysis.").partition(".")[0] for name in names}
    assert used & {*MAY_IMPORT, "cli", "pyopencl"} - {part} <= MAY_IMPORT[part]


def test_links_in_the_manual_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            path = page.parent / target if target else page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    stale = [path.name for path, content in pages.items() if path.read_text(encoding="utf-8") != content]
    assert stale == [], "run docs/generate.py"
