"""Work out occupancy from a kernel's needs or its source, with no trace and no device."""

import argparse
import json
import sys
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

from pyanalysis.architectures import Architecture, by_name
from pyanalysis.cli import _compiling
from pyanalysis.cli._options import add_kernel, add_text_or_json, natural, positive
from pyanalysis.cli._replay_options import allow_build_options
from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.report.text.calculator import architectures_json, architectures_text, occupancy_text
from pyanalysis.sections.occupancy.advice import advise
from pyanalysis.sections.occupancy.theoretical import Demand, occupancy

_FROM_THE_COMPILER = ("registers", "scalar_registers", "wave_size", "barrier", "cu_mode")
_FOR_THE_COMPILER = ("options", "kernel", "compiler", "time_limit")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--arch", metavar="A", help="the architecture, such as sm_90, gfx1030, pvc or 'RTX 4090'")
    add("--work-group-size", metavar="N", type=positive, help="work-items in a work-group")
    add("--registers", metavar="N", type=natural, help="registers of a work-item (default: unknown)")
    add("--scalar-registers", metavar="N", type=natural, help="AMD's scalar registers, VCC included")
    add(
        "--local-bytes",
        metavar="N",
        type=natural,
        help="local memory of a work-group; with --source, that of the `__local` arguments (default: 0)",
    )
    add("--wave-size", metavar="N", type=positive, help="32 or 64 on RDNA; the SIMD width on Intel")
    add("--barrier", action="store_true", help="the kernel has a barrier, which matters on Intel")
    add("--cu-mode", action="store_true", help="the kernel is built for RDNA's CU mode")
    add("--list", action="store_true", help="list the architectures")
    add_text_or_json(parser)
    group = parser.add_argument_group("source", "The GPU's own compiler gives the needs of each kernel.")
    group.add_argument("--source", metavar="FILE", type=Path, help="an OpenCL C file")
    allow_build_options(parser)
    group.add_argument("--options", metavar="TEXT", help="its build options, as in --options -DTILE=16")
    add_kernel(group)
    _compiling.add_compiler(group)


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> str | None:
    """The first of these options that the user gave."""
    given = (name for name in names if (value := getattr(args, name)) is not None and value is not False)
    return next((f"--{name.replace('_', '-')}" for name in given), None)


def execute(args: argparse.Namespace) -> int:
    as_json = args.format == "json"
    if args.list:
        print(json.dumps(architectures_json(), indent=2) if as_json else architectures_text())
        return 0
    if args.source is not None:
        if args.arch is None:
            raise UsageError("--source needs --arch, to choose the compiler.")
        if flag := _given(args, _FROM_THE_COMPILER):
            raise UsageError(f"with --source, the compiler decides what {flag} says. Leave out one of them.")
        return _of_source(args, by_name(args.arch))
    if flag := _given(args, _FOR_THE_COMPILER):
        raise UsageError(f"{flag} is for compiling, so it needs --source.")
    arch = by_name(args.arch).with_wave_size(args.wave_size) if args.arch is not None else None
    if arch is None or args.work_group_size is None:
        raise UsageError("--arch and --work-group-size are both needed. See `clprof occupancy --help`.")
    if args.cu_mode:
        if arch.in_cu_mode() is arch:
            raise UsageError(f"{arch.name} has no CU mode, which only RDNA has. Leave out --cu-mode.")
        arch = arch.in_cu_mode()
    demand = Demand(
        args.work_group_size, args.registers, args.scalar_registers, args.local_bytes or 0, args.barrier
    )
    result, advice = occupancy(arch, demand), advise(arch, demand)
    if result is None or advice is None:
        raise UsageError(f"only coalescing is modelled for {arch.name}. Occupancy starts at sm_20.")
    if as_json:
        print(json.dumps(asdict(result) | asdict(advice), indent=2))
    else:
        print(occupancy_text(arch, result, advice))
    return 0


def _of_source(args: argparse.Namespace, arch: Architecture) -> int:
    from pyanalysis.offline.compiler import compiler_for
    from pyanalysis.offline.results import CompileFailed
    from pyanalysis.offline.source_file import kernel_occupancy
    from pyanalysis.report.text import compiled

    source = args.source.read_bytes()
    try:
        with compiler_for(arch, args.compiler, args.time_limit) as compiler:
            program = compiler.build_file(args.source, source, args.options or "")
    except CompileFailed as error:
        raise ClprofError(f"{args.source} did not compile for {arch.name}: {error}") from None
    if not program.kernels:
        raise ClprofError(
            f"{args.source} has no kernel when it is compiled for {arch.name}. "
            "An #if may leave them out; --options gives macros."
        )
    kernels = [
        kernel_occupancy(arch, name, kernel, args.work_group_size, args.local_bytes)
        for name, kernel in program.kernels.items()
        if fnmatchcase(name, args.kernel or "*")
    ]
    if not kernels:
        raise ClprofError(
            f"no kernel matches '{args.kernel}'. {args.source} has {', '.join(program.kernels)}."
        )
    if args.format == "text":
        compiled.write_source(sys.stdout, arch, program.compiler, kernels)
        return 0
    rows = [
        {"kernel": one.name, "resources": asdict(one.compiled.resources), "notes": one.notes}
        | asdict(one.occupancy)
        | asdict(one.advice)
        for one in kernels
    ]
    print(json.dumps({"arch": arch.name, "compiler": program.compiler, "kernels": rows}, indent=2))
    return 0
