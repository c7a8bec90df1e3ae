"""A comparison as JSON."""

import json
from collections.abc import Sequence
from typing import TextIO

from pyanalysis.compare.traces import KernelChange
from pyanalysis.report.diff.model import Diff
from pyanalysis.report.json import plain

FORMAT_VERSION = 1
"""Keys are only ever added under one version."""


def write(diff: Diff, stream: TextIO, failing: Sequence[KernelChange] | None) -> None:
    """`failing` is None where no limit was set."""
    document = {"format_version": FORMAT_VERSION, **plain(diff)}
    for kernel in document["kernels"]:
        kernel["figures"] = {
            name: {"old": old["value"], "new": new["value"]} for name, old, new in kernel["figures"]
        }
    document["failing"] = None if failing is None else [one.new.id for one in failing if one.new]
    stream.write(json.dumps(document, indent=1, allow_nan=False) + "\n")
