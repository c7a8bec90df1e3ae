"""From a launch's source to an instrumented program on its device."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyopencl as cl

from pyanalysis.instrument import runtime
from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.preprocess import MAIN
from pyanalysis.instrument.frontend.source_map import Places
from pyanalysis.instrument.rewriter.plan import Plan
from pyanalysis.instrument.rewriter.rewrite import Input, dialects, rewrite
from pyanalysis.opencl import queries
from pyanalysis.opencl.build_options import BuildOptions
from pyanalysis.text import decode

_UNIT_LABEL = "clprof-unit-"
_LOGGED_PLACE = re.compile(rf"{_UNIT_LABEL}(\d+)\D{{1,8}}(\d+)(?::\d+)?(?: <[^>]*>)?\)?:? *(?:error:)?")


@dataclass(frozen=True)
class Instrumented:
    kernel: cl.Kernel
    plan: Plan


def instrument(
    compiler: Compiler,
    units: Sequence[TranslationUnit],
    kernel_name: str,
    group_items: int,
    *,
    strictly: bool = False,
    sub_group_size: int | None = None,
) -> Instrumented:
    """Rewrite and build the kernel, or raise a RewriteError that says where and why it cannot be."""
    options = [BuildOptions.of(unit.options) for unit in units]
    inputs = [_prepare(compiler, *pair) for pair in zip(units, options, strict=True)]
    can_pin = queries.takes_required_sub_group_size(compiler.device)
    plan = Plan(for_pocl=compiler.is_pocl, sub_group_size=sub_group_size if can_pin else None)
    rewritten = rewrite(inputs, kernel_name, plan)
    prelude = runtime.prelude(plan, group_items)
    texts = [
        prelude + f'#line 1 "{_UNIT_LABEL}{number}"\n'.encode() + text
        for number, text in enumerate(rewritten)
    ]
    try:
        limited = [compiler.with_register_limit(given.compiler, group_items) for given in options]
        build = compiler.build_strictly if strictly else compiler.build
        program = build(list(zip(texts, limited, strict=True)))
        return Instrumented(cl.Kernel(program, kernel_name), plan)
    except cl.Error as error:
        raise _build_failure(str(error), [given.places for given in inputs]) from None


def _prepare(compiler: Compiler, unit: TranslationUnit, options: BuildOptions) -> Input:
    def name(path: str) -> str:
        return decode(os.fsencode(unit.name if path == MAIN else os.path.normpath(path)))

    try:
        source = compiler.preprocess(unit, options)
    except RewriteError as error:
        raise RewriteError(error.reason, error.file and name(error.file), error.line) from None
    except cl.Error as error:
        raise RewriteError(f"the driver would not say which macros it defines: {error}") from None
    has_generic_pointers = partial(compiler.has_generic_pointers, options.compiler)
    return Input(
        source, Places(source, name), partial(dialects, compiler.dialect(options), has_generic_pointers)
    )


def _build_failure(cause: str, places: Sequence[Places]) -> RewriteError:
    reason = "the driver would not build the rewritten kernel"
    if (place := _LOGGED_PLACE.search(cause)) and int(place[1]) < len(places):
        message = cause[place.end() :].strip()
        return RewriteError(f"{reason}: {message}", *places[int(place[1])].line(int(place[2])))
    return RewriteError(f"{reason}: {cause}")
