"""Exit with 1 if a trace has any of the named findings, as a check in CI.

python examples/fail_on_findings.py TRACE uncoalesced-access leak
"""

import sys

import pyanalysis


def main(trace: str, *rules: str) -> int:
    found = [finding for finding in pyanalysis.analyse(trace).findings if finding.id in rules]
    for finding in found:
        print(f"{finding.id}: {finding.kernel or finding.function}: {finding.message}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
