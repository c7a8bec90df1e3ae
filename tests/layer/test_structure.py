"""The layer's folders depend on each other in one direction. A generated file counts as its generator's."""

import re
from pathlib import Path

from tests.support import ROOT, run

BOTTOM_UP = ["base", "api", "log", "cpython", "track", "change", "checkpoint", "entry"]
BUILD = ROOT / "_build"


def files(pattern):
    return [*(ROOT / "layer").glob(f"*/{pattern}"), *(BUILD / "generated").glob(f"*/{pattern}")]


def upward(uses):
    """Takes (folder, used folder, evidence) triples."""
    assert uses
    return [use for use in uses if BOTTOM_UP.index(use[0]) < BOTTOM_UP.index(use[1])]


def symbols(source, *flags):
    target = BUILD / "objects" / f"{source.parent.name}-{source.stem}.o"
    return run(["nm", "--just-symbols", "--extern-only", *flags, target]).stdout.split()


def test_every_source_lies_in_a_ranked_folder():
    sources = (ROOT / "layer").rglob("*.[ch]")
    assert {str(path.parent.relative_to(ROOT / "layer")) for path in sources} == set(BOTTOM_UP)


def test_no_file_includes_a_header_of_a_higher_folder():
    uses = [
        (path.parent.name, Path(header).parent.name, path.name)
        for path in files("*.[ch]")
        for header in re.findall(r'#\s*include\s*"(.*)"', path.read_text())
    ]
    assert upward(uses) == []


def test_no_object_file_needs_a_symbol_of_a_higher_folder():
    sources = files("*.c")
    homes = {name: path.parent.name for path in sources for name in symbols(path, "--defined-only")}
    uses = [
        (path.parent.name, homes[name], name)
        for path in sources
        for name in symbols(path, "--undefined-only")
        if name in homes
    ]
    assert upward(uses) == []


def test_no_generator_imports_from_a_higher_folder():
    uses = [
        (path.parent.name, folder, path.name)
        for path in files("*.py")
        for folder in re.findall(r"(?:from|import) layer\.(\w+)", path.read_text())
    ]
    assert upward(uses) == []
