"""What a program's source declares, for the rare questions that the driver cannot answer."""

from collections.abc import Iterator, Sequence

import pyopencl as cl
from clang import cindex

from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.syntax import Dialect, Tree
from pyanalysis.opencl.build_options import BuildOptions


def top_level(queue: cl.CommandQueue, units: Sequence[TranslationUnit]) -> Iterator[cindex.Cursor]:
    """The declarations of each unit that can be parsed."""
    compiler = Compiler(queue)
    for unit in units:
        options = BuildOptions.of(unit.options)
        try:
            tree = Tree(compiler.preprocess(unit, options).text, Dialect(options.standard), 0)
        except (RewriteError, cl.Error):
            continue
        if tree.functions:
            yield from tree.functions[0].cursor.translation_unit.cursor.get_children()
