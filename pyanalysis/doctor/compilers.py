"""Which of AMD's and Intel's compilers are installed, and whether they build a kernel."""

from collections.abc import Iterator

from pyanalysis.architectures import by_name
from pyanalysis.offline.compiler import NoCompiler, compiler_for
from pyanalysis.offline.installed import HOW_TO_INSTALL, tools_for

_TRIED = ("gfx90a", "dg2")
"""Every release of those compilers since 2022 knows them."""


def statuses() -> Iterator[tuple[str, str]]:
    """A sentence for each vendor."""
    for arch in map(by_name, _TRIED):
        if not tools_for(arch):
            yield arch.vendor, f"none. {HOW_TO_INSTALL[arch.vendor]}"
            continue
        try:
            with compiler_for(arch) as compiler:
                yield arch.vendor, f"{compiler.name} works ({compiler.tool})"
        except NoCompiler as error:
            yield arch.vendor, f"no: {error}"
