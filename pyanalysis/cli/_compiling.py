"""What the verbs that start a GPU's compiler share. `run` starts through here, so imports stay light."""

import argparse
import shlex
from pathlib import Path

from pyanalysis.cli import _replay_options
from pyanalysis.cli._output import say


def add_compiler(parser: argparse._ActionsContainer) -> None:
    """`args.compiler` and `args.time_limit`, each None unless given."""
    parser.add_argument(
        "--compiler",
        metavar="PATH",
        type=Path,
        help="libamd_comgr.so, clang or ocloc (default: the first installed one that knows the GPU)",
    )
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=_replay_options.seconds,
        help="for compiling one program (default: 60)",
    )


def compile_replayed(path: Path, arch_name: str) -> None:
    """For `run`: the replayed kernels whose registers on that architecture the driver has not given."""
    from pyanalysis.architectures import by_name
    from pyanalysis.offline.compiler import compiler_for
    from pyanalysis.offline.traces import compile_kernels, lacking_registers
    from pyanalysis.trace.reader import TraceReader

    arch, trace = by_name(arch_name), TraceReader(path)
    if not (arch.has_compiler and (lacking := lacking_registers(trace, arch))):
        return
    try:
        with compiler_for(arch) as compiler:
            outcomes = compile_kernels(trace, lacking, compiler)
    except KeyboardInterrupt:
        again = shlex.join(["clprof", "compile", str(path), "--arch", arch.name])
        say(f"compiling was interrupted. `{again}` takes it up again.")
        return
    # The report's first screen shows only some kernels in full.
    if failed := [one for one in outcomes if one.compiled.resources.reason]:
        first = f"{failed[0].kernel.name}: {failed[0].compiled.resources.reason}"
        say(f"{len(failed)} of {len(outcomes)} replayed kernels did not compile for {arch.name}. {first}")
