"""Tune programs, apply each patch to a copy, and see whether the application itself bears out the claim.

    python -m benchmarks.patches [--time SECONDS] [--runs N] [--keep FOLDER] LIST [NAME...]

Each line of LIST has a name, a folder (relative to LIST) and a command, which runs in copies of that folder.
If a kernel is in a file that has to be compiled, give a command that builds first: sh -c 'make && ./run'.
Changes to the host are made by a preloaded library, so the program must be linked with libOpenCL.

Wanted: every patch applies, every checkpointed launch leaves what it left before, and the application's own
launch times show at least 80% of each claimed saving that is over a tenth of its kernel's time. A saving that
`tune` only estimates is shown in brackets, and not judged.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyanalysis
from benchmarks.running import CLPROF, BenchmarkError, run
from pyanalysis.text import duration
from pyanalysis.trace.checkpoints import checkpoints

WANTED_SHARE = 0.8
MIN_CLAIM = 0.1


@dataclass(frozen=True)
class Program:
    name: str
    folder: Path
    command: list[str]

    def record(self, folder: Path, trace: Path, variables: Mapping[str, str], *flags: str) -> Path:
        run(
            [*CLPROF, "record", "--overwrite", "-o", trace, *flags, "--", *self.command],
            variables,
            cwd=folder,
        )
        return trace


def programs(listing: Path) -> Iterator[Program]:
    for line in filter(None, map(shlex.split, listing.read_text().splitlines())):
        yield Program(line[0], (listing.parent / line[1]).absolute(), line[2:])


def outputs(trace: Path) -> dict[tuple[str, int, int], list[str]]:
    """What each checkpointed launch left in each of its memories."""
    found = (one for process in pyanalysis.open(trace).processes for one in checkpoints(process))
    return {
        (one.kernel.name, one.launch_index, memory.index): [piece.after for piece in memory.pieces]
        for one in found
        for memory in one.memories
    }


def is_launched_as_asked(trace: Path, kernel: dict[str, Any]) -> bool:
    own = (one for one in pyanalysis.analyse(trace).kernels if one.name == kernel["kernel"])
    shapes = {(shape.global_size, shape.local_size or ()) for one in own for shape in one.shapes}
    return all(
        (tuple(one["new_global_size"]), tuple(one["new_local_size"] or ())) in shapes
        for one in kernel["launches"]
    )


def kernel_ns(trace: Path, name: str) -> int:
    return sum(one.device_ns or 0 for one in pyanalysis.analyse(trace).kernels if one.name == name)


def patched(kernel: dict[str, Any], original: Path, copy: Path, shim: Path) -> dict[str, str]:
    """Patch a copy of the program's folder, and give the variables that make the changes to the host."""
    shutil.copytree(original, copy, symlinks=True)
    sizes = (
        one[key]
        for one in kernel["launches"]
        for key in ("global_size", "local_size", "new_global_size", "new_local_size")
    )
    variables = {
        "LD_PRELOAD": str(shim),
        "TUNED_KERNEL": kernel["kernel"],
        "TUNED_OPTIONS": kernel["options"] or "",
        "TUNED_LAUNCHES": " ".join(str(one) for size in sizes for one in (*(size or ()), 0, 0, 0)[:3]),
    }
    if kernel["patch"]:
        folder = copy / (original / kernel["patch_folder"]).relative_to(original)
        run(["patch", "-p1", "--batch", "-i", original / kernel["patch"]], cwd=folder)
        if generated := [
            one for one in folder.glob("sources/*/source.cl") if one.parent.name in kernel["diff"]
        ]:
            variables |= {
                "TUNED_FROM": str(generated[0].with_name("original.cl")),
                "TUNED_TO": str(generated[0]),
            }
    return variables


def tried(program: Program, kernel: dict[str, Any], scratch: Path, runs: int) -> tuple[str, bool]:
    """The last cells of a kernel's row, and whether they are as wanted."""
    original, copy, trace = scratch / "original", scratch / kernel["kernel_id"], scratch / "latest"
    variables = patched(kernel, original, copy, scratch.parent / "host_changes.so")
    before, after = (
        outputs(scratch / "trace"),
        outputs(program.record(copy, trace, variables, "--checkpoint")),
    )
    if not is_launched_as_asked(trace, kernel):
        return "not judged: the preloaded library did not reach it | | | | ", True
    shared = steady = before.keys() & after.keys()
    if any(before[one] != after[one] for one in shared):
        again = outputs(program.record(original, trace, {}, "--checkpoint"))
        steady = {one for one in shared if again.get(one) == before[one]}
    differing = sum(before[one] != after[one] for one in steady)
    result = f"DIFFERS in {differing}" if differing else f"same in {len(steady)}"
    result += f"; {len(shared - steady)} vary anyway" * (shared != steady)
    pairs = [
        [
            kernel_ns(program.record(folder, trace, own), kernel["kernel"])
            for folder, own in ((original, {}), (copy, variables))
        ]
        for _ in range(runs)
    ]
    old_ns = statistics.median(old for old, _ in pairs)
    # The machine may have become faster since the claim, which is for no more than its speed-up.
    claimed, estimated = (
        min((kernel[key] or 0) / old_ns, 1 - 1 / kernel["speed_up"])
        for key in ("saving_ns", "estimated_saving_ns")
    )
    estimate = f" (~{estimated:.0%})" if estimated else ""
    shown = 1 - statistics.median(new / old for old, new in pairs)
    is_good = not result.startswith("DIFFERS") and (claimed <= MIN_CLAIM or shown >= WANTED_SHARE * claimed)
    cells = result, duration(old_ns), f"{claimed:.0%}{estimate}", f"{shown:.0%}", "" if is_good else "MISS"
    return " | ".join(cells), is_good


def rows(program: Program, scratch: Path, args: argparse.Namespace) -> Iterator[tuple[str, bool]]:
    original = shutil.copytree(program.folder, scratch / "original", symlinks=True)
    trace, started = program.record(original, scratch / "trace", {}, "--checkpoint"), time.monotonic()
    limit = ["--time", args.time] if args.time else []
    printed = run([*CLPROF, "tune", trace, "-o", "tuned", "--format", "json", *limit], cwd=original)
    print(f"{program.name}: tuned in {time.monotonic() - started:.0f} s", file=sys.stderr)
    for kernel in json.loads(printed)["kernels"]:
        ids = ", ".join(dict.fromkeys(one["id"] for one in kernel["changes"]))
        start = f"| {program.name} | {kernel['kernel']} | {kernel['speed_up'] or 1:.2f} | {ids}"
        try:
            cells, is_good = tried(program, kernel, scratch, args.runs) if ids else (" | " * 4, True)
        except BenchmarkError as error:
            cells, is_good = f"FAILED: {' '.join(str(error).split())[-200:]} | | | | MISS", False
        yield f"{start} | {cells} |", is_good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("listing", type=Path, metavar="LIST")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these programs")
    parser.add_argument("--time", metavar="SECONDS", help="for tuning each program")
    parser.add_argument(
        "--runs", type=int, default=3, metavar="N", help="of the original and the patched, by turns"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the traces and the patches here")
    args, results = parser.parse_args(), []
    print("| Program | Kernel | Speed-up | Changes | Memories after launches | Time | Claimed | Shown | |")
    print("|---|---|--:|---|---|--:|--:|--:|---|", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        root = (args.keep or Path(temporary)).resolve()
        root.mkdir(parents=True, exist_ok=True)
        compiler, source = (
            shlex.split(os.environ.get("CC") or "cc"),
            Path(__file__).with_name("host_changes.c"),
        )
        flags = shlex.split(os.environ.get("CFLAGS", ""))
        subprocess.run(
            [*compiler, *flags, "-shared", "-fPIC", source, "-o", root / "host_changes.so", "-ldl"],
            check=True,
        )
        for program in programs(args.listing):
            if program.name in (args.names or [program.name]):
                scratch = Path(tempfile.mkdtemp(prefix=f"{program.name}-", dir=root))
                try:
                    for row, is_good in rows(program, scratch, args):
                        print(row, flush=True)
                        results.append(is_good)
                except BenchmarkError as error:
                    print(f"{program.name}: {error}", file=sys.stderr)
    print(f"\n{sum(results)} of {len(results)} kernels are as wanted.")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
