"""What tells kernels of one name apart, in the fewest words: options, `#define` lines, source or device."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from pyanalysis.grouping import grouped
from pyanalysis.opencl import build_options
from pyanalysis.summary.source_differences import differences
from pyanalysis.text import decode
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.storage.blobs import BlobStore

_MAX_SOURCES = 512
_MAX_SOURCE_BYTES = 4 << 20
_MAX_COMPARED_BYTES = 32 << 20
_SHORT_ENOUGH = 24
"""A label of up to this many characters is shown whole."""
_DEFINE = re.compile(
    rb"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(\S[^\r\n]{0,31}?)[ \t\r]*(?:/[/*].*)?$", re.MULTILINE
)

_Label = tuple[tuple[str, ...], ...]
"""The words of each aspect that has any."""


@dataclass(frozen=True)
class BuildLabel:
    whole: str
    """All that it does not share with every namesake, starting with `short`."""
    short: str
    """As few of those words as no namesake has together."""


def variants(kernels: Iterable[Kernel], blobs: BlobStore) -> dict[str, BuildLabel]:
    """A label by kernel id, for kernels that share a name. Pass the hottest first: few sources are read."""
    by_name = grouped((kernel.name, kernel) for kernel in kernels)
    by_blob: dict[str, list[str]] = {}
    compared_bytes = 0

    def defines(kernel: Kernel) -> list[str] | None:
        for blob in kernel.source_blobs:
            if blob not in by_blob:
                source = blobs.head(blob, _MAX_SOURCE_BYTES) if len(by_blob) < _MAX_SOURCES else None
                if source is None:
                    return None
                by_blob[blob] = _defines(source)
        words = (word for blob in kernel.source_blobs for word in by_blob[blob])
        return list(dict.fromkeys(words)) if kernel.source_blobs else None

    def files(kernel: Kernel) -> list[bytes]:
        nonlocal compared_bytes
        if compared_bytes > _MAX_COMPARED_BYTES:
            return []
        found = [blobs.head(blob, _MAX_SOURCE_BYTES) or b"" for blob in kernel.source_blobs]
        compared_bytes += sum(map(len, found))
        return found if any(found) else []

    return {
        kernel.id: variant
        for namesakes in by_name.values()
        if len(namesakes) > 1
        for kernel, variant in zip(namesakes, _variants(_told_apart(namesakes, defines, files)), strict=True)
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


def _told_apart(
    kernels: Sequence[Kernel],
    defines: Callable[[Kernel], list[str] | None],
    files: Callable[[Kernel], list[bytes]],
) -> list[_Label]:
    """Each aspect is added only while some kernels still look alike."""
    labels: list[_Label] = [()] * len(kernels)

    def quotations() -> list[list[str]]:
        found: dict[str, list[str]] = {}
        for alike in grouped(zip(labels, kernels[:_MAX_SOURCES], strict=False)).values():
            if len(alike) > 1:
                own = differences(alike[0].name, [files(kernel) for kernel in alike])
                found |= {kernel.id: words for kernel, words in zip(alike, own, strict=True)}
        return [found.get(kernel.id, []) for kernel in kernels]

    options = (build_options.split(kernel.build_options) for kernel in kernels)
    aspects: tuple[Callable[[], list[list[str]]], ...] = (
        lambda: _uncommon([[word.removeprefix("-D") for word in words] for words in options]),
        lambda: _uncommon([defines(kernel) for kernel in kernels]),
        lambda: _uncommon([[kernel.device.name] if kernel.device else [] for kernel in kernels]),
        quotations,
        lambda: _uncommon([[_code(kernel)] for kernel in kernels]),
        lambda: [[kernel.id] for kernel in kernels],
    )
    for aspect in aspects:
        alike = Counter(labels)
        if len(alike) == len(labels):
            break
        longer = [
            (*label, tuple(words)) if any(words) else label
            for label, words in zip(labels, aspect(), strict=True)
        ]
        if len(set(longer)) > len(alike):
            labels = [new if alike[old] > 1 else old for old, new in zip(labels, longer, strict=True)]
    return labels


def _variants(labels: Sequence[_Label]) -> Iterator[BuildLabel]:
    word_lists = [list(chain(*label)) for label in labels]
    holders: defaultdict[str, int] = defaultdict(int)
    for index, words in enumerate(word_lists):
        for word in words:
            holders[word] |= 1 << index
    word_sets = Counter(map(frozenset, word_lists))
    for index, words in enumerate(word_lists):
        whole = " ".join(words) or "default"
        # Where only the order of the options differs, it must stay.
        is_whole = len(whole) <= _SHORT_ENOUGH or word_sets[frozenset(words)] > 1
        rivals = (1 << len(labels)) - 1 - (1 << index)
        telling = [] if is_whole else list(_telling(labels[index], holders, rivals))
        rest = [word for word in words if word not in telling]
        yield (
            BuildLabel(" ".join(telling + rest), " ".join([*telling, "…"]))
            if telling and rest
            else BuildLabel(whole, whole)
        )


def _telling(label: _Label, holders: dict[str, int], rivals: int) -> Iterator[str]:
    """Each next word is the one that the fewest remaining rivals have. Sets of kernels are bit masks."""
    for words in label:
        while True:
            word = min(words, key=lambda word: ((holders[word] & rivals).bit_count(), len(word)))
            if holders[word] & rivals == rivals:
                break
            rivals &= holders[word]
            yield word


def _code(kernel: Kernel) -> str:
    return f"{kernel.build.form} {kernel.build.identity[:6]}" if kernel.build else ""
