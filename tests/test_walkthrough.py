"""Each step of docs/walkthrough.md gets the finding that leads to the next."""

import json

import pytest

from tests.support import ROOT, clprof, python

EXAMPLE = ROOT / "examples/transpose"


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [("naive.cl", [("uncoalesced-access", 3)]), ("tiled.cl", [("bank-conflict", 7)]), ("padded.cl", [])],
)
def test_findings_lead_from_the_naive_transpose_to_the_padded_one(trace, kernel, expected):
    program = [*python(EXAMPLE / "transpose.py"), EXAMPLE / kernel, "--side", "1024", "--launches", "3"]
    assert "Transposed correctly" in clprof("run", "--tune-time", "0", "-o", trace, "--", *program).stdout
    findings = json.loads(clprof("report", trace, "--format", "json").stdout)["findings"]
    assert [(finding["id"], finding["line"]) for finding in findings if finding["line"]] == expected
