"""Read and check what `--replace` names, before the application starts."""

from collections.abc import Sequence
from pathlib import Path

from pyanalysis.errors import ClprofError
from pyanalysis.replacing import edited, tuned
from pyanalysis.replacing.replacement import Replacement
from pyanalysis.trace.storage import folder as traces

_KINDS = (
    "Name a folder from `clprof tune -o`, one from `clprof extract` whose source you have edited, "
    f"or one with an edited FILE beside its FILE{edited.ORIGINAL_SUFFIX}."
)


def read(folders: Sequence[Path]) -> list[Replacement]:
    found = [one for folder in dict.fromkeys(folders) for one in _read(folder)]
    for index, one in enumerate(found):
        for other in found[:index]:
            if _clash(one, other):
                raise ClprofError(
                    f"{_name(other)} and {_name(one)} would both take the place of "
                    f"{one.asked.kernel or other.asked.kernel or 'one program'}. Give --replace one of them."
                )
    return found


def _read(folder: Path) -> list[Replacement]:
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise ClprofError(f"--replace {folder} {problem}. {_KINDS}")
    if (folder / tuned.FILE).exists():
        found = list(tuned.read(folder))
        why = "tuning gained nothing there."
    elif traces.is_trace(folder):
        found = list(edited.of_extract(folder))
        if not found and (kept := folder / traces.TUNING / traces.PATCHES).is_dir():
            return _read(kept)
        is_extract = any(folder.glob("source*.cl"))
        why = "its source has not been edited." if is_extract else f"it is a trace. {_KINDS}"
    else:
        found = list(edited.of_pairs(folder))
        has_pairs = any(folder.glob(f"*{edited.ORIGINAL_SUFFIX}"))
        why = "its files equal their originals." if has_pairs else f"it holds no original to match. {_KINDS}"
    if not found:
        raise ClprofError(f"--replace {folder} changes nothing: {why}")
    return found


def _clash(one: Replacement, other: Replacement) -> bool:
    """Builds of a kernel with other options may each have been tuned, and then differ in their `keys`."""
    kernels = {one.asked.kernel, other.asked.kernel}
    is_twice = len(kernels) == 1 and one.asked.folder != other.asked.folder
    if None in kernels and one.any_build is not None and one.any_build == other.any_build:
        return True
    return (None in kernels or is_twice) and not set(one.keys).isdisjoint(other.keys)


def _name(replacement: Replacement) -> str:
    return replacement.asked.folder if replacement.asked.kernel else replacement.asked.files[0]
