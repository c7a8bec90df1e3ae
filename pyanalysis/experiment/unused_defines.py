"""Which of an edit's `-D` options change nothing, so that a trial would time the original twice."""

import os
import re
from collections.abc import Iterator

from pyanalysis.opencl import build_options
from pyanalysis.profile.source_code import NOT_CODE
from pyanalysis.rebuild.edits import Edit, edited
from pyanalysis.trace.sources import Sources

_NOT_CODE = re.compile(NOT_CODE.pattern.encode(), re.DOTALL)


def idle_definitions(sources: Sources, edit: Edit, kernel_name: str) -> Iterator[str]:
    """A sentence for each of which that is certain."""
    units = edited(sources, edit, kernel_name).units
    texts = [_NOT_CODE.sub(b" ", text) for unit in units for text in (unit.source, *unit.files.values())]
    values = [
        word.partition("=")[2] for unit in units for word in build_options.split(os.fsdecode(unit.options))
    ]
    everything = b"\n".join([*texts, *map(os.fsencode, values)])
    # Pasting can make any name, and an edited source may include files that the trace does not have.
    if b"##" in everything or any(b"include" in content for _, content in edit.sources):
        return
    for option in build_options.split(edit.options):
        name = build_options.macro_name(option)
        # The compiler's own headers may test the reserved names.
        if name and option.startswith("-D") and not name.startswith(("_", "cl_", "CL_")):
            pattern = re.compile(rb"\b%s\b" % name.encode())
            starts = [text[: first.start()] for text in texts if (first := pattern.search(text))]
            if not pattern.search(everything):
                yield f"-D{name} changes nothing: the source never mentions {name}."
            elif starts and all(map(_ends_in_a_sure_define, starts)):
                yield f"-D{name} changes nothing: the source defines it too. Put that in an #ifndef."


def _ends_in_a_sure_define(text: bytes) -> bool:
    """Whether what follows the text is being defined, and under no condition."""
    depth = len(re.findall(rb"#\s*if", text)) - len(re.findall(rb"#\s*endif", text))
    return depth == 0 and re.search(rb"#\s*define\s+\Z", text) is not None
