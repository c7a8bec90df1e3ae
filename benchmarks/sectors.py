"""Sectors from the compiled code and from the source model, beside an NVIDIA GPU's counters.

Give it traces that were replayed with `--all` on that GPU, one for each program. It needs no device, and
counts each kernel once, at its longest launch.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyanalysis.analysis.profiles import profile_of
from pyanalysis.profile.profile import Profile
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.section import Modelling
from pyanalysis.trace.checkpoints import Checkpoint, checkpoints
from pyanalysis.trace.reader import TraceReader

TOLERANCE = 0.001


@dataclass(frozen=True)
class Row:
    profile: Profile
    hardware: int
    compiled: float | None
    source: int | None

    def is_near(self, sectors: float | None) -> bool:
        return sectors is not None and abs(sectors - self.hardware) <= TOLERANCE * self.hardware


def _sectors(profile: Profile) -> int | None:
    one = profile.coalescing
    return one.load_transactions + one.store_transactions + one.other_transactions if one else None


def _row(checkpoint: Checkpoint) -> Row | None:
    profile = profile_of(checkpoint, Modelling())
    if not (profile.hardware and profile.hardware.global_sectors is not None):
        return None
    # Each section's own count, before a later one replaces or scales it.
    modelled = BY_NAME["accesses"].analyse(profile, checkpoint, Modelling())
    compiled = BY_NAME["compiled"].analyse(modelled, checkpoint, Modelling())
    return Row(
        profile,
        profile.hardware.global_sectors,
        _sectors(compiled) if profile.section("compiled").has_results else None,
        _sectors(modelled) if profile.totals else None,
    )


def _rows(trace: Path) -> list[Row]:
    found = (_row(one) for process in TraceReader(trace).processes for one in checkpoints(process))
    by_time = sorted(filter(None, found), key=lambda row: row.profile.device_ns or 0)
    return list({row.profile.kernel: row for row in by_time}.values())


def _summary(name: str, rows: Sequence[Row]) -> str:
    counts = (
        len(rows),
        sum(row.is_near(row.compiled) for row in rows),
        sum(row.is_near(row.source) for row in rows),
        sum(row.profile.section("samples").status == "identical" for row in rows),
    )
    return f"| {name} | {' | '.join(map(str, counts))} |"


def _exceptions(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows:
        profile = row.profile
        if row.compiled is not None and not row.is_near(row.compiled):
            yield f"{profile.kernel} ({profile.replay.status}): {row.compiled:,}, hardware {row.hardware:,}"
        for one in map(profile.section, ("compiled", "samples")):
            if one.status != "identical":
                yield f"{profile.kernel}: {one.name} {one.status}: {one.reason}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sectors", description=__doc__)
    parser.add_argument("traces", nargs="+", type=Path, metavar="TRACE", help="grouped by name, up to a dot")
    groups = defaultdict(list)
    for trace in parser.parse_args().traces:
        groups[trace.name.partition(".")[0]] += _rows(trace)
    everything = [row for rows in groups.values() for row in rows]
    print(f"On {', '.join(sorted({str(row.profile.replay.device) for row in everything}))}:\n")
    print(
        "| Project | Kernels | Compiled, within 0.1% | Source model, within 0.1% | Identical through CUDA |"
    )
    print("|---|--:|--:|--:|--:|")
    print(*(_summary(name, rows) for name, rows in {**groups, "All": everything}.items()), "", sep="\n")
    print(*_exceptions(everything), sep="\n")


if __name__ == "__main__":
    main()
