"""What tells kernels of one name apart, in the fewest words: options, `#define` lines, source or device."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from pyanalysis.grouping import grouped
from pyanalysis.opencl import build_options
from pyanalysis.text import decode
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.storage.blobs import BlobStore

_MAX_SOURCES = 512
_MAX_SOURCE_BYTES = 4 << 20
_DEFINE = re.compile(
    rb"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(\S[^\r\n]{0,31}?)[ \t\r]*(?:/[/*].*)?$", re.MULTILINE
)


def variants(kernels: Iterable[Kernel], blobs: BlobStore) -> dict[str, str]:
    """A label by kernel id, for kernels that share a name. Pass the hottest first: few sources are read."""
    by_name = grouped((kernel.name, kernel) for kernel in kernels)
    by_blob: dict[str, list[str]] = {}

    def defines(kernel: Kernel) -> list[str] | None:
        for blob in kernel.source_blobs:
            if blob not in by_blob:
                source = blobs.head(blob, _MAX_SOURCE_BYTES) if len(by_blob) < _MAX_SOURCES else None
                if source is None:
                    return None
                by_blob[blob] = _defines(source)
        words = (word for blob in kernel.source_blobs for word in by_blob[blob])
        return list(dict.fromkeys(words)) if kernel.source_blobs else None

    return {
        kernel.id: words
        for namesakes in by_name.values()
        if len(namesakes) > 1
        for kernel, words in zip(namesakes, _told_apart(namesakes, defines), strict=True)
    }


def _defines(source: bytes) -> list[str]:
    """The macros that a source defines. Tuners put their parameters there as often as in the options."""
    values: dict[bytes, bytes] = {}
    for name, value in _DEFINE.findall(source):
        # Later definitions are usually defaults under `#ifndef`.
        values.setdefault(name, value.strip())
    return [decode(name + b"=" + value) for name, value in values.items()]


def _uncommon(word_lists: Sequence[list[str] | None]) -> list[list[str]]:
    known = [set(words) for words in word_lists if words is not None]
    common = set.intersection(*known) if known else set()
    return [[word for word in words or () if word not in common] for words in word_lists]


def _told_apart(kernels: Sequence[Kernel], defines: Callable[[Kernel], list[str] | None]) -> list[str]:
    """Each aspect is added only while some kernels still look alike."""
    options = (build_options.split(kernel.build_options) for kernel in kernels)
    aspects: tuple[Callable[[], list[list[str]]], ...] = (
        lambda: _uncommon([[word.removeprefix("-D") for word in words] for words in options]),
        lambda: _uncommon([defines(kernel) for kernel in kernels]),
        lambda: _uncommon([[kernel.device.name] if kernel.device else [] for kernel in kernels]),
        lambda: _uncommon([[_code(kernel)] for kernel in kernels]),
        lambda: [[kernel.id] for kernel in kernels],
    )
    labels = [""] * len(kernels)
    for aspect in aspects:
        alike = Counter(labels)
        if len(alike) == len(labels):
            break
        longer = [" ".join([label, *words]).strip() for label, words in zip(labels, aspect(), strict=True)]
        if len(set(longer)) > len(alike):
            labels = [new if alike[old] > 1 else old for old, new in zip(labels, longer, strict=True)]
    return [label or "default" for label in labels]


def _code(kernel: Kernel) -> str:
    return f"{kernel.build.form} {kernel.build.identity[:6]}" if kernel.build else ""
