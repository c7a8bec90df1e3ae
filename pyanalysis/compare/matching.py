"""Which kernel of one trace is which of another, although its source, options or device may have changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from pyanalysis.opencl import build_options
from pyanalysis.text import decode
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.checkpoint import BINARIES
from pyanalysis.trace.sources import origin_of

_Item = TypeVar("_Item")


def paired(
    old: Iterable[_Item], new: Iterable[_Item], keys: Sequence[Callable[[_Item], Hashable]]
) -> Iterator[tuple[_Item | None, _Item | None]]:
    """Each key in turn pairs those items that it singles out on both sides. The rest come alone."""
    sides = [dict(enumerate(old)), dict(enumerate(new))]
    for key in keys:
        places: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate(sides):
            for place, item in items.items():
                places[key(item)][side].append(place)
        for olds, news in places.values():
            if len(olds) == len(news) == 1:
                yield sides[0].pop(olds[0]), sides[1].pop(news[0])
    yield from ((item, None) for item in sides[0].values())
    yield from ((None, item) for item in sides[1].values())


def as_from_source(kernel: Kernel, process: Process) -> Kernel:
    """The kernel with the build that made its binary, if that is known. Two builds seldom give one binary."""
    build = kernel.build
    if build is None or build.form != "binary" or build.code is None:
        return kernel
    made = (
        process.build(row["build"], build.device)
        for row in process.rows(BINARIES)
        if row["code"] == build.code
    )
    origin = next((one for one in made if one and one.form != "binary"), None)
    if origin is None and (records := origin_of(process, build)):
        origin = records.build(records.last)
    return replace(kernel, build=origin, build_options=decode(origin.options)) if origin else kernel


def _code(kernel: Kernel) -> str | None:
    return kernel.build.identity if kernel.build else None


def _options(kernel: Kernel) -> tuple[str, ...]:
    return tuple(sorted(build_options.split(kernel.build_options)))


def _device(kernel: Kernel) -> str | None:
    return kernel.device.name if kernel.device else None


def match_kernels(
    old: Iterable[tuple[Kernel, str | None]], new: Iterable[tuple[Kernel, str | None]]
) -> Iterator[tuple[Kernel | None, Kernel | None]]:
    """Each comes with what tells it from its namesakes. Namesakes that nothing singles out stay unpaired."""
    keys: Sequence[Callable[[tuple[Kernel, str | None]], Hashable]] = (
        lambda one: one[0].id,
        lambda one: (one[0].name, _code(one[0]), _options(one[0])),
        lambda one: (one[0].name, *sorted((one[1] or "").split())),
        lambda one: (one[0].name, _options(one[0]), _device(one[0])),
        lambda one: (one[0].name, _options(one[0])),
        lambda one: (one[0].name, _code(one[0]), _device(one[0])),
        lambda one: one[0].name,
    )
    for before, after in paired(old, new, keys):
        yield before[0] if before else None, after[0] if after else None


def edits(old: Kernel, new: Kernel) -> list[str]:
    """Which of `source`, `options` and `device` differ."""
    aspects: Mapping[str, Callable[[Kernel], Hashable]] = {
        "source": _code,
        "options": _options,
        "device": _device,
    }
    return [name for name, aspect in aspects.items() if old.id != new.id and aspect(old) != aspect(new)]
