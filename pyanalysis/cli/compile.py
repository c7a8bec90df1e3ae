"""Add a GPU's registers, spills and machine code to a trace, from that GPU's own compiler.

AMD's and Intel's compilers need no GPU, and no kernel runs. It exits with 1 if no kernel compiled.
"""

import argparse
import sys
from fnmatch import fnmatchcase

from pyanalysis.architectures import by_name
from pyanalysis.cli import _compiling, _damage, _options
from pyanalysis.errors import ClprofError
from pyanalysis.offline.compiler import compiler_for
from pyanalysis.offline.traces import compile_kernels, launched_kernels
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.text import compiled
from pyanalysis.report.wording import some_of
from pyanalysis.summary.kernel_labels import variants
from pyanalysis.trace.checkpoints import checkpoints
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import remember_binary_sources

_MAX_NAMES = 8


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    parser.add_argument(
        "--arch", metavar="A", required=True, help="the GPU, such as gfx90a, 'RX 7900 XTX' or pvc"
    )
    _options.add_kernel(parser)
    _compiling.add_compiler(parser)


def _next_command(trace: TraceReader, arch: str) -> str:
    """Reports give occupancy only for the launches that have a checkpoint."""
    commands = Commands(trace.path, tuple(trace.processes[0].command), arch)
    has_checkpoint = any(checkpoints(process) for process in trace.processes)
    return commands.on_trace("report", "--arch", arch) if has_checkpoint else commands.run()


def execute(args: argparse.Namespace) -> int:
    arch = by_name(args.arch)
    with _damage.opened(args.trace) as trace:
        launched = launched_kernels(trace)
        chosen = [one for one in launched if fnmatchcase(one[1].name, args.kernel or "*")]
        if not launched:
            raise ClprofError(f"{trace.path} has no launch of a kernel, so there is nothing to compile.")
        if not chosen:
            names = some_of(list(dict.fromkeys(kernel.name for _, kernel in launched)), _MAX_NAMES)
            raise ClprofError(f"no launched kernel matches '{args.kernel}'. {trace.path} has {names}.")
        remember_binary_sources(trace.path)
        with compiler_for(arch, args.compiler, args.time_limit) as compiler:
            outcomes = compile_kernels(trace, chosen, compiler)
        words = {
            key: f" ({one.short})" for key, one in variants((one[1] for one in launched), trace.blobs).items()
        }
        kernels = [(one.kernel.name + words.get(one.kernel.id, ""), one.compiled) for one in outcomes]
        has_any = any(not one.resources.reason for _, one in kernels)
        then = _next_command(trace, arch.name)
        compiled.write_trace(sys.stdout, arch, compiler.name, kernels, then if has_any else None)
        if not has_any:
            raise ClprofError("no kernel compiled, for the reasons above.")
        return 0
