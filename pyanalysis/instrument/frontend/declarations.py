"""What a program's source declares, for the rare questions that the driver cannot answer."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyopencl as cl
from clang import cindex

from pyanalysis.instrument.frontend.compiler import BuildError, Compiler
from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.preprocess import preprocess
from pyanalysis.instrument.frontend.syntax import Dialect, Tree
from pyanalysis.opencl.build_options import BuildOptions


def top_level(queue: cl.CommandQueue, units: Sequence[TranslationUnit]) -> Iterator[cindex.Cursor]:
    """The declarations of each unit that can be parsed."""
    compiler = Compiler(queue)
    for unit in units:
        options = BuildOptions.of(unit.options)
        try:
            text = preprocess(
                unit, compiler.unquoted(options), partial(compiler.macros, options=options.compiler)
            ).text
            tree = Tree(text, Dialect(options.standard or "CL1.2"), 0)
        except (RewriteError, BuildError, cl.Error):
            continue
        if tree.functions:
            yield from tree.functions[0].cursor.translation_unit.cursor.get_children()
