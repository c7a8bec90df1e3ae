"""From a launch's source to an instrumented program on its device."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pyopencl as cl

from pyanalysis.instrument import runtime
from pyanalysis.instrument.frontend.compiler import BuildError, Compiler
from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.preprocess import MAIN, preprocess
from pyanalysis.instrument.frontend.source_map import Places
from pyanalysis.instrument.frontend.syntax import Dialect
from pyanalysis.instrument.rewriter.plan import Plan
from pyanalysis.instrument.rewriter.rewrite import Input, dialects, rewrite
from pyanalysis.opencl.build_options import BuildOptions
from pyanalysis.text import decode

_UNIT_LABEL = "clprof-unit-"
_LOGGED_PLACE = re.compile(rf"{_UNIT_LABEL}(\d+)\D{{1,8}}(\d+)(?::\d+)?(?: <[^>]*>)?\)?:? *(?:error:)?")
_LOGGED_ERROR = re.compile(r"^.*(?:\berror\b|Cannot find symbol).*$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Instrumented:
    kernel: cl.Kernel
    plan: Plan


def instrument(
    compiler: Compiler,
    units: Sequence[TranslationUnit],
    kernel_name: str,
    group_items: int,
    file_name: Callable[[str], str] = str,
) -> Instrumented:
    """Raises RewriteError."""
    options = [BuildOptions.of(unit.options) for unit in units]
    inputs = [_prepare(compiler, *pair, file_name) for pair in zip(units, options, strict=True)]
    rewritten = rewrite(inputs, kernel_name, Plan(for_pocl=compiler.is_pocl))
    prelude = runtime.prelude(rewritten.plan, group_items)
    texts = [
        prelude + f'#line 1 "{_UNIT_LABEL}{number}"\n'.encode() + text
        for number, text in enumerate(rewritten.texts)
    ]
    try:
        fitting = [compiler.fitting(given.compiler, group_items) for given in options]
        program = compiler.build(list(zip(texts, fitting, strict=True)))
        return Instrumented(cl.Kernel(program, kernel_name), rewritten.plan)
    except (BuildError, cl.Error) as error:
        raise _build_failure(str(error), [given.places for given in inputs]) from None


def _prepare(
    compiler: Compiler, unit: TranslationUnit, options: BuildOptions, file_name: Callable[[str], str]
) -> Input:
    def name(path: str) -> str:
        return decode(os.fsencode(unit.name if path == MAIN else file_name(path)))

    try:
        source = preprocess(
            unit, compiler.unquoted(options), partial(compiler.macros, options=options.compiler)
        )
    except RewriteError as error:
        raise RewriteError(error.reason, error.file and name(error.file), error.line) from None
    except (BuildError, cl.Error) as error:
        raise RewriteError(f"the driver would not say which macros it defines: {_gist(str(error))}") from None
    first = Dialect(
        options.standard or "CL1.2",
        target="spir64" if compiler.address_bits == 64 else "spir",
        single_precision_constants="-cl-single-precision-constant" in options.compiler,
    )
    has_generic_pointers = partial(compiler.has_generic_pointers, options.compiler)
    return Input(source, Places(source, name), partial(dialects, first, has_generic_pointers))


def _gist(log: str) -> str:
    error = _LOGGED_ERROR.search(log)
    return (error[0] if error else log.strip().partition("\n")[0]).strip()


def _build_failure(log: str, places: Sequence[Places]) -> RewriteError:
    reason, gist = "the driver would not build the rewritten kernel", _gist(log)
    if (place := _LOGGED_PLACE.search(gist)) and int(place[1]) < len(places):
        message = gist[place.end() :].strip()
        return RewriteError(f"{reason}: {message}", *places[int(place[1])].line(int(place[2])))
    return RewriteError(f"{reason}: {gist}")
