"""The device's own compiler: building with it, and asking it what it defines and accepts."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyopencl as cl

from pyanalysis import pocl
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.preprocess import Preprocessed, preprocess
from pyanalysis.instrument.frontend.syntax import Dialect
from pyanalysis.opencl import nvidia
from pyanalysis.opencl.build_options import BuildOptions
from pyanalysis.opencl.program import BuildError, Program, from_units

_ANSWER_BYTES = 1 << 18
_QUOTED_DEFINITION = re.compile(r"""["']?(\w+)=.*["'\\]""")
_FEATURE_TEST = re.compile(r"(\w+)\((\w+)\)")
_NO_CONTRACTION = b"#pragma OPENCL FP_CONTRACT OFF\n#line 1\n"
_LOOSE_ROUNDING = (
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-finite-math-only",
)

_PROBE = """
#define __clprof_quote(x) #x
#define __clprof_expand(x) __clprof_quote(x)
__constant char __clprof_answers[] =
{questions}
"";
__kernel void clprof_probe(__global char *out) {{
    for (uint i = 0; i < sizeof(__clprof_answers) && i < {limit}; i++)
        out[i] = __clprof_answers[i];
}}
"""

_GENERIC_PROBE = b"""
__kernel void clprof_probe(__global int *out, __local int *in) {
    int *either = *out ? (int *)out : (int *)in;
    out[0] = to_global(either) != 0;
    out[1] = to_local(either) != 0;
}
"""


def _question(name: str) -> str:
    if feature := _FEATURE_TEST.fullmatch(name):
        return f'#ifdef {feature[1]}\n#if {name}\n"{name} (1)\\n"\n#endif\n#endif'
    # The parentheses keep a value with commas one argument.
    return f'#ifdef {name}\n"{name} " __clprof_expand(({name})) "\\n"\n#endif'


class Compiler:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.device = queue.device
        self.address_bits = int(queue.device.address_bits)
        self.is_pocl = pocl.drives(queue.device)
        self._queue = queue
        self._macros: dict[tuple[str, ...], dict[str, str | None]] = {}
        self._has_generic: dict[tuple[str, ...], bool] = {}

    def build(self, units: Sequence[tuple[bytes, Sequence[str]]]) -> Program:
        """A program from each unit's source and options."""
        quiet = [(source, " ".join([*options, "-w"])) for source, options in units]
        return from_units(self._queue.context, quiet, "" if len(units) > 1 else None)

    def build_strictly(self, units: Sequence[tuple[bytes, Sequence[str]]]) -> Program:
        """A build like `build`'s, with each floating-point operation rounded as it is written."""
        return self.build(
            [
                (
                    _NO_CONTRACTION + source.removeprefix(BOM_UTF8),
                    [one for one in options if one not in _LOOSE_ROUNDING],
                )
                for source, options in units
            ]
        )

    def with_register_limit(self, options: tuple[str, ...], group_items: int) -> tuple[str, ...]:
        """Options under which a kernel that has grown still launches in work-groups of that size."""
        registers = nvidia.max_registers(group_items)
        if (
            not nvidia.drives(self._queue.device)
            or registers >= 255
            or any("maxrregcount" in option for option in options)
        ):
            return options
        return (*options, f"-cl-nv-maxrregcount={registers}")

    def dialect(self, options: BuildOptions) -> Dialect:
        """The likeliest language of a source that this device builds with those options."""
        return Dialect(
            options.standard,
            target="spir64" if self.address_bits == 64 else "spir",
            single_precision_constants="-cl-single-precision-constant" in options.compiler,
        )

    def preprocess(self, unit: TranslationUnit, options: BuildOptions) -> Preprocessed:
        """The unit's text under the macros that this device defines."""
        return preprocess(unit, self.unquoted(options), partial(self.macros, options=options.compiler))

    def unquoted(self, options: BuildOptions) -> BuildOptions:
        """Drivers differ on what quotes in a `-D` mean, so the driver is asked."""
        return replace(options, preprocessor=tuple(self._unquoted(*pair) for pair in options.preprocessor))

    def _unquoted(self, flag: str, value: str) -> tuple[str, str]:
        if flag == "-D" and (quoted := _QUOTED_DEFINITION.match(value)):
            meaning = self.macros([quoted[1]], (f"-D {value}",))[quoted[1]]
            return flag, value if meaning is None else f"{quoted[1]}={meaning}"
        return flag, value

    def macros(self, names: Collection[str], options: tuple[str, ...]) -> dict[str, str | None]:
        """What each name, or a test such as `__has_builtin(x)`, expands to; None if it is not defined."""
        known = self._macros.setdefault(options, {})
        if unknown := sorted(set(names) - known.keys()):
            answers = self._ask(unknown, options)
            known |= {name: answers.get(name) for name in unknown}
        return {name: known[name] for name in names}

    def has_generic_pointers(self, options: tuple[str, ...]) -> bool:
        """A trial build decides this, since some compilers accept `-cl-std=CL2.0` and have none."""
        if options not in self._has_generic:
            try:
                self.build([(_GENERIC_PROBE, options)])
                self._has_generic[options] = True
            except BuildError:
                self._has_generic[options] = False
        return self._has_generic[options]

    def _ask(self, names: Sequence[str], options: tuple[str, ...]) -> dict[str, str]:
        source = _PROBE.format(questions="\n".join(map(_question, names)), limit=_ANSWER_BYTES)
        kernel = cl.Kernel(self.build([(source.encode(), options)]), "clprof_probe")
        answers = np.zeros(_ANSWER_BYTES, np.uint8)
        out = cl.Buffer(self._queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=answers)
        kernel.set_arg(0, out)
        cl.enqueue_nd_range_kernel(self._queue, kernel, (1,), (1,))
        cl.enqueue_copy(self._queue, answers, out)
        lines = answers.tobytes().partition(b"\0")[0].decode(errors="replace").splitlines()
        return {name: value[1:-1].strip() for name, _, value in (line.partition(" ") for line in lines)}
