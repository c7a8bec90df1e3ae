"""Work out occupancy from a kernel's needs, with no trace and no device."""

import argparse
import json
from dataclasses import asdict

from pyanalysis.architectures import by_name
from pyanalysis.cli._options import add_text_or_json, natural, positive
from pyanalysis.errors import UsageError
from pyanalysis.report.text.calculator import architectures_json, architectures_text, occupancy_text
from pyanalysis.sections.occupancy.advice import advise
from pyanalysis.sections.occupancy.theoretical import Demand, occupancy


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--arch", metavar="A", help="the architecture, such as sm_90, gfx1030, tahiti or pvc")
    add("--work-group-size", metavar="N", type=positive, help="work-items in a work-group")
    add("--registers", metavar="N", type=natural, help="registers of a work-item (default: unknown)")
    add("--scalar-registers", metavar="N", type=natural, help="AMD's scalar registers, VCC included")
    add(
        "--local-bytes",
        metavar="N",
        type=natural,
        default=0,
        help="local memory of a work-group (default: 0)",
    )
    add("--wave-size", metavar="N", type=positive, help="32 or 64 on RDNA; the SIMD width on Intel")
    add("--barrier", action="store_true", help="the kernel has a barrier, which matters on Intel")
    add("--cu-mode", action="store_true", help="the kernel is built for RDNA's CU mode")
    add("--list", action="store_true", help="list the architectures")
    add_text_or_json(parser)


def execute(args: argparse.Namespace) -> int:
    as_json = args.format == "json"
    if args.list:
        print(json.dumps(architectures_json(), indent=2) if as_json else architectures_text())
        return 0
    arch = by_name(args.arch).with_wave_size(args.wave_size) if args.arch is not None else None
    if arch is None or args.work_group_size is None:
        raise UsageError("--arch and --work-group-size are both needed. See `clprof occupancy --help`.")
    if args.cu_mode:
        if arch.in_cu_mode() is arch:
            raise UsageError(f"{arch.name} has no CU mode, which only RDNA has. Leave out --cu-mode.")
        arch = arch.in_cu_mode()
    demand = Demand(
        args.work_group_size, args.registers, args.scalar_registers, args.local_bytes, args.barrier
    )
    result, advice = occupancy(arch, demand), advise(arch, demand)
    if result is None or advice is None:
        raise UsageError(f"only coalescing is modelled for {arch.name}. Occupancy starts at sm_20.")
    if as_json:
        print(json.dumps(asdict(result) | asdict(advice), indent=2))
    else:
        print(occupancy_text(arch, result, advice))
    return 0
