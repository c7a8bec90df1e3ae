"""Each step of docs/walkthrough.md gets the finding that leads to the next."""

import shutil

import pytest

from tests.support import ROOT, clprof, json_report, python, run

EXAMPLE = ROOT / "examples/transpose"


def test_the_first_example_gets_a_patch_that_leaves_its_digest_as_it_was(tmp_path):
    folder = shutil.copytree(ROOT / "examples/moments", tmp_path / "moments")
    # With only a few launches, one that is held up would leave the gain too small a share to be shown.
    program = [*python(folder / "moments.py"), "--side", "512", "--launches", "100"]
    ran = clprof("run", "--tune-time", "150", "-o", "slow", "--", *program, cwd=folder)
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
    findings = json_report(trace)["findings"]
    assert [(one["id"], one["line"]) for one in findings if one["applies_to"] == "sm_90"] == expected
