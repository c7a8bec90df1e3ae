"""Each step of docs/walkthrough.md gets the finding that leads to the next."""

import json
import shutil

import pytest

from tests.support import ROOT, clprof, python, run

EXAMPLE = ROOT / "examples/transpose"


def test_the_first_example_gets_a_patch_that_leaves_its_digest_as_it_was(tmp_path):
    folder = shutil.copytree(ROOT / "examples/moments", tmp_path / "moments")
    program = [*python(folder / "moments.py"), "--side", "512", "--launches", "3"]
    ran = clprof("run", "--tune-time", "60", "-o", "slow", "--", *program, cwd=folder)
    assert "patch -p1 < slow/tuning/patches/moments.patch" in ran.stderr
    run(["patch", "-p1", "-i", "slow/tuning/patches/moments.patch"], cwd=folder)
    assert run(program).stdout == ran.stdout


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [("naive.cl", [("uncoalesced-access", 3)]), ("tiled.cl", [("bank-conflict", 7)]), ("padded.cl", [])],
)
def test_findings_lead_from_the_naive_transpose_to_the_padded_one(trace, kernel, expected):
    program = [*python(EXAMPLE / "transpose.py"), EXAMPLE / kernel, "--side", "1024", "--launches", "3"]
    assert "Transposed correctly" in clprof("run", "--tune-time", "0", "-o", trace, "--", *program).stdout
    findings = json.loads(clprof("report", trace, "--format", "json").stdout)["findings"]
    assert [(one["id"], one["line"]) for one in findings if one["applies_to"] == "sm_90"] == expected
