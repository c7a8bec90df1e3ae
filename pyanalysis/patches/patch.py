"""One kernel's patch: against the user's files if they can be found, and else against the recorded texts."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass
from pathlib import Path

from pyanalysis.patches.unified import unified_diff
from pyanalysis.patches.user_files import Placed, placed
from pyanalysis.rebuild.file_names import files_near
from pyanalysis.rebuild.splices import Splice, Text, spliced, text_of
from pyanalysis.trace.sources import Sources
from pyanalysis.trace.storage.blobs import blob_name

SOURCES = "sources"


@dataclass(frozen=True)
class Patch:
    diff: bytes
    folder: Path | None
    """Where `patch -p1` applies it. None if it is against the copies that `copy_of` names."""
    lines: dict[Splice, tuple[str, int]]
    """The user's file and line for each splice."""
    copies: tuple[str, ...] = ()
    """Files that hold the same text as one that is patched."""


def copy_of(original: bytes) -> Path:
    """Where the folder of patches keeps a recorded text that is in no file of the user's."""
    return Path(SOURCES, blob_name(original), "source.cl")


def patch_for(
    sources: Sources, splices: Sequence[Splice], kernel: Splice | None, command: Sequence[str]
) -> Patch:
    """`kernel` covers the kernel's definition. Names are relative to the working folder where they can be."""
    by_text = {
        target: [one for one in splices if one.target == target]
        for target in dict.fromkeys(one.target for one in splices)
    }
    here = Path.cwd()
    with ExitStack() as stack:
        with suppress(OSError, ValueError):
            stack.enter_context(chdir(sources.directory))
        near = [(name, content) for name, content in files_near(command) if _is_users(name)]
        found = {
            target: placed(
                text_of(sources.units, target),
                own,
                (kernel.start, kernel.end) if kernel and kernel.target == target else None,
                list(_included(target)) or near,
            )
            for target, own in by_text.items()
        }
        if all(found.values()):
            pairs = (zip(by_text[target], places or (), strict=True) for target, places in found.items())
            return _against_files(dict(pair for own in pairs for pair in own), [here, Path.cwd()])
    texts = ((text_of(sources.units, target), own) for target, own in by_text.items())
    return Patch(b"".join(unified_diff(copy_of(old), old, spliced(old, own)) for old, own in texts), None, {})


def _is_users(name: str) -> bool:
    """An earlier folder of patches holds copies of the source too."""
    path = Path(name)
    is_ours = path.parent.parent.name == SOURCES and path.with_name("tuned.cl").exists()
    return path.is_file() and not is_ours


def _included(target: Text) -> Iterator[tuple[str, bytes]]:
    with suppress(OSError, ValueError):
        if target[1] and Path(target[1]).is_file():
            yield target[1], Path(target[1]).read_bytes()


def _against_files(places: dict[Splice, Placed], roots: Sequence[Path]) -> Patch:
    # `patch` refuses links, and names that lead upwards.
    paths = {one.name: Path(one.name).resolve() for one in places.values()}
    common = Path(os.path.commonpath([path.parent for path in paths.values()]))
    root = next((one for one in roots if common.is_relative_to(one)), common)
    diffs = []
    for name, path in paths.items():
        own = [one for one in places.values() if one.name == name]
        new = spliced(own[0].content, (one.splice for one in own))
        diffs.append(unified_diff(path.relative_to(root), own[0].content, new))
    lines = {
        splice: (one.name, one.content.count(b"\n", 0, one.splice.start) + 1)
        for splice, one in places.items()
    }
    copies = dict.fromkeys(name for one in places.values() for name in one.copies)
    return Patch(b"".join(diffs), root, lines, tuple(copies))
