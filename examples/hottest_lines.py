"""List the source lines that waste most memory transactions, for any architecture.

python examples/hottest_lines.py TRACE [ARCH]
"""

import sys

import pyanalysis


def main(trace: str, arch: str = "sm_90") -> None:
    report = pyanalysis.analyse(trace, arch=arch)
    for profile in report.profiles:
        for line in profile.wasteful_lines:
            if line.efficiency is not None:
                print(f"{profile.kernel}\t{line.file}:{line.line}\t{line.efficiency:.1%}\t{line.text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
