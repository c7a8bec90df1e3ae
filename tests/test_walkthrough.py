"""Each step of docs/walkthrough.md gets the finding that leads to the next."""

import re
import shutil
from dataclasses import replace

import pytest

import pyanalysis
from tests.support import ROOT, clprof, json_report, python, run

EXAMPLE = ROOT / "examples/transpose"


def test_the_first_example_gets_a_patch_that_leaves_its_digest_as_it_was(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "examples/moments", tmp_path / "moments")
    # With only a few launches, one that is held up would leave the gain too small a share to be shown.
    program = [*python(folder / "moments.py"), "--side", "512", "--launches", "100"]
    ran = clprof("run", "--tune-time", "150", "-o", "slow", "--", *program, cwd=folder)
    assert re.search(r"\n \d possible-aliasing .* moments, moments.cl:", ran.stderr)
    # The first finding is shown in full, and on a busy CPU the estimate for fast math may come first.
    monkeypatch.chdir(folder)
    report = pyanalysis.analyse("slow")
    exact = replace(report, findings=tuple(one for one in report.findings if one.id != "fast-math"))
    assert "patch -p1 < slow/tuning/patches/moments.patch" in pyanalysis.to_text(exact)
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
