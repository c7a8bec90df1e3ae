"""What the manual says of the tree as a whole."""

import ast
import re
import runpy
import select
from collections import defaultdict
from graphlib import TopologicalSorter

import pyopencl
import pytest

from pyanalysis.sections import BY_NAME
from tests.support import ROOT, python, run, started

PACKAGE = ROOT / "pyanalysis"
DEVICE_FOLDERS = (
    "counters",
    "cuda",
    "demo",
    "device",
    "doctor",
    "experiment",
    "instrument",
    "offline",
    "opencl",
    "ptx",
    "rebuild",
    "worker",
)


def parts_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts


def imported_names(path):
    """All of them, be they inside a function or only for the type checker."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported_modules(path):
    for name in imported_names(path):
        top, *parts = name.split(".")
        if top == "pyanalysis":
            whole, parent = PACKAGE.joinpath(*parts), PACKAGE.joinpath(*parts[:-1])
            files = (
                whole.with_suffix(".py"),
                whole / "__init__.py",
                parent.with_suffix(".py"),
                parent / "__init__.py",
            )
            yield parts_of(next(file for file in files if file.is_file()))


def imports_between_siblings():
    """For each file or folder, the others in its own folder of which it uses anything."""
    graph = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        for used in imported_modules(path):
            if used != parts_of(path):
                pairs = zip(parts_of(path), used, strict=False)
                depth = next(at for at, (own, other) in enumerate(pairs, 1) if own != other)
                graph["/".join(parts_of(path)[:depth])].add("/".join(used[:depth]))
    return graph


def test_no_files_or_folders_import_each_other_in_a_circle():
    assert "sections/timing" in TopologicalSorter(imports_between_siblings()).static_order()


def test_packages_import_only_those_that_the_manual_lists_before_them():
    listed = re.findall(r"^\| `pyanalysis/(\w+)` ", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert set(listed) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    graph = imports_between_siblings()
    assert [
        (name, used) for at, name in enumerate(listed) for used in graph[name] if used in listed[at:]
    ] == []


def test_no_section_imports_another():
    graph, names = imports_between_siblings(), {f"sections/{name}" for name in BY_NAME}
    assert {name: graph[name] & names for name in names} == {name: set() for name in names}


def test_only_a_sections_pass_and_the_device_packages_import_pyopencl():
    users = (
        path
        for path in PACKAGE.rglob("*.py")
        if any(name.startswith("pyopencl") for name in imported_names(path))
    )
    others = (parts for parts in map(parts_of, users) if parts[0] not in (*DEVICE_FOLDERS, "pocl"))
    assert {(parts[0], parts[2]) for parts in others} == {("sections", "collect")}


def test_one_module_holds_all_uses_of_pyopencls_private_api():
    classes = [one for one in vars(pyopencl._cl).values() if isinstance(one, type)]
    names = {name for owner in (pyopencl, pyopencl._cl, pyopencl.Program, *classes) for name in vars(owner)}
    private = {name for name in names if re.match("_[^_]", name)}

    def names_used(path):
        yield from (part for name in imported_names(path) if "pyopencl" in name for part in name.split("."))
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()"):
                yield node.attr

    users = [parts_of(path) for path in PACKAGE.rglob("*.py") if private.intersection(names_used(path))]
    assert users == [("opencl", "unwrapped")]


def test_reports_and_the_process_that_watches_a_replay_load_no_opencl():
    verbs = ("report", "annotate", "check", "diff", "export", "replay", "_trying")
    script = f"import sys, {', '.join(f'pyanalysis.cli.{verb}' for verb in verbs)}; print(*sys.modules)"
    assert not {"pyopencl", "clang"} & set(run(python(script)).stdout.split())


def test_links_in_the_manual_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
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


NESTING = """
import os, sys
from tests.support import started
with started(["sh", "-c", "setsid sh -c 'echo ready; exec sleep 100' & wait"], stdout=None):
    os.write(1, b"ready\\n")
    sys.stdin.readline()
"""


@pytest.mark.parametrize("is_killed", [False, True], ids=["the test ends", "pytest is killed"])
def test_a_commands_child_in_a_session_of_its_own_does_not_outlive_the_test(is_killed):
    with started(python(NESTING)) as tests:
        # One line says that the child has its session, and one that the reaper has been told of the command.
        assert [tests.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
        tests.kill() if is_killed else tests.stdin.close()
        # The pipe ends only with the last process that has it.
        assert select.select([tests.stdout], [], [], 60)[0]
        assert tests.stdout.read() == ""
