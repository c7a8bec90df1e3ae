"""Compile any sources or traces for several GPUs, and hold clprof's figures against the compilers' listings.

    python -m benchmarks.compile_corpus FILE.cl... TRACE... [--arch A]... [--options=TEXT] [--compiler PATH]

Wanted: 95% of the kernels compile, at a median under 1 s a program, and no figure differs.
"""

import argparse
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from pyanalysis.architectures import Architecture, by_name
from pyanalysis.offline.compiler import Compiler, compiler_for
from pyanalysis.offline.results import CompiledKernel, CompiledProgram, CompileFailed
from pyanalysis.offline.traces import launched_kernels
from pyanalysis.sections.occupancy.theoretical import Demand, as_built, occupancy
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import sources_of

WANTED_SHARE, WANTED_MEDIAN_S = 0.95, 1.0
KERNEL = re.compile(rb"\b(?:__)?kernel\s+void\s+(\w+)")


def programs(
    path: Path, options: str, compiler: Compiler
) -> Iterator[tuple[Callable[[], CompiledProgram], set[str] | None]]:
    """How to build each, and for a trace the kernels that it launched."""
    if path.is_file():
        yield partial(compiler.build_file, path, path.read_bytes(), options), None
        return
    found = {}
    for process, kernel in launched_kernels(TraceReader(path)):
        if kernel.build and (sources := sources_of(process, kernel.build)):
            build = partial(compiler.build, sources, process.command)
            found.setdefault(kernel.build.key, (build, set()))[1].add(kernel.name)
    yield from found.values()


def beside_listing(arch: Architecture, kernel: CompiledKernel) -> dict[str, tuple[object, object]]:
    """Each figure as clprof has it, and as the listing states it."""
    ours, text = kernel.resources, kernel.listing
    if arch.vendor == "Intel":
        stated = dict(re.findall(r"(numGRF|instCount|spill size)[ =](\d+)", text))
        return {
            "registers": (ours.registers, int(stated.get("numGRF", -1))),
            "instructions": (len(kernel.code), int(stated.get("instCount", -1))),
            "spills": (ours.spill_bytes, int(stated.get("spill size", 0))),
            "spill code": (bool(ours.spill_bytes), any(one.is_spill for one in kernel.code)),
        }
    stated = {key: int(value) for key, value in re.findall(r"^; (\w+): (\d+)", text, re.MULTILINE)}
    pairs = {
        "registers": (ours.registers, stated.get("TotalNumVgprs", stated.get("NumVgprs"))),
        "scalar registers": (ours.scalar_registers, stated.get("TotalNumSgprs", stated.get("NumSgprs"))),
        "private memory": (ours.private_bytes, stated.get("ScratchSize")),
        "local memory": (ours.local_bytes, stated.get("LDSByteSize")),
        "spill code": (
            bool(ours.spill_bytes),
            bool(re.search(r"(scratch|buffer)_store.*Folded Spill", text)),
        ),
    }
    # LLVM counts the waves of one SIMD, and treats local memory by the kernel's largest work-group.
    if not ours.local_bytes:
        built = as_built(arch, ours)
        one_each = Demand(built.unit.partitions * built.wave_size, ours.registers, ours.scalar_registers)
        pairs["waves"] = (occupancy(built, one_each).work_groups, stated.get("Occupancy"))
    return pairs


def cpu_s(compiler: Compiler) -> float:
    return sum(compiler.worker.call(os.times)[:4])


def measure(compiler: Compiler, paths: list[Path], options: str) -> bool:
    arch, wanted, compiled = compiler.arch, 0, []
    walls_s, cpus_s, differences = [], [], 0
    for path in paths:
        for build, launched in programs(path, options, compiler):
            cpu_before, start = cpu_s(compiler), time.perf_counter()
            try:
                kernels = build().kernels
            except CompileFailed as error:
                wanted += len(launched or set(KERNEL.findall(path.read_bytes())))
                print(f"{arch.name}: {path}: {error}", flush=True)
                continue
            walls_s.append(time.perf_counter() - start)
            cpus_s.append(cpu_s(compiler) - cpu_before)
            names = launched or kernels or {name.decode() for name in KERNEL.findall(path.read_bytes())}
            wanted += len(names)
            for name in names:
                if name not in kernels:
                    print(f"{arch.name}: {path}: no kernel {name}", flush=True)
                    continue
                compiled.append(kernels[name])
                for figure, (ours, theirs) in beside_listing(arch, kernels[name]).items():
                    if ours != theirs:
                        differences += 1
                        print(f"{arch.name}: {path}: {name}: {figure}: {ours}, not {theirs}", flush=True)
    if not compiled:
        return False
    located = median(
        sum(bool(one.line) for one in kernel.code) / (len(kernel.code) or 1) for kernel in compiled
    )
    print(
        f"{arch.name}, {compiler.name}: {len(compiled)} of {wanted} kernels in {len(walls_s)} programs; "
        f"median {median(walls_s):.2f} s a program "
        f"({median(cpus_s):.2f} s of CPU, at most {max(cpus_s):.1f}); "
        f"{differences} figures differ; {sum(bool(one.resources.spill_bytes) for one in compiled)} spill; "
        f"a median of {located:.0%} of instructions have a line",
        flush=True,
    )
    return len(compiled) >= WANTED_SHARE * wanted and median(walls_s) < WANTED_MEDIAN_S and not differences


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--arch", action="append", help="(default: gfx90a, gfx1100 and pvc)")
    parser.add_argument("--options", default="", help="build options for the source files")
    parser.add_argument("--compiler", type=Path)
    args = parser.parse_args()
    met = []
    for name in args.arch or ("gfx90a", "gfx1100", "pvc"):
        with compiler_for(by_name(name), args.compiler) as compiler:
            met.append(measure(compiler, args.paths, args.options))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
