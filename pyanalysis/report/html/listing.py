"""A profile's source, coloured, with each line's figures, and the pictures of its waves."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from pyanalysis.profile.accesses import LineFigures, WaveExample
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Instruction
from pyanalysis.profile.source_lines import SourceLine, source_lines
from pyanalysis.report import excerpts, heat
from pyanalysis.report.figures import has_compiled_lines
from pyanalysis.report.html.contents import anchor

_MIN_LINES, _MAX_LINES, _LINES_A_PAGE = 40, 500, 4000
_CONTEXT_LINES = 2
_MAX_CHARACTERS = 400
_MAX_PICTURES, _PICTURES_A_PAGE = 24, 240
_MAX_INSTRUCTIONS, _INSTRUCTIONS_A_PAGE = 600, 4000
_STALL_COLOURS = (
    "kernel-2",
    "kernel-0",
    "kernel-3",
    "kernel-1",
    "transfer",
    "waiting",
    "kernel-4",
    "kernel-5",
)
_COLUMNS = {
    "line_time": "fraction",
    "stall": "main_stall",
    "loop": "loop",
    "vector": "vector_fraction",
    "instructions": "instruction_count",
    "executions": "executions",
    "line_bytes": "bytes",
    "line_flops": "flops",
    "efficiency": "efficiency",
    "ways": "bank_conflict_ways",
    "divergent": "divergent_fraction",
}
"""Each term of the glossary with its property of a `SourceLine`."""
_WORD_BYTES = 4
_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<literal>"(?:[^"\\\n]|\\.)*+"?|\b\d[\w.]*)
    |(?P<keyword>\#[ ]*\w+|\b(?:if|else|for|while|do|switch|case|default|break|continue|return|goto|struct
        |typedef|const|volatile|restrict|static|inline|(?:__)?(?:kernel|global|local|constant|private))\b)
    |(?P<type>\b(?:void|bool|size_t|unsigned|(?:u?(?:char|short|int|long)|half|float|double)\d{0,2})\b)""",
    re.VERBOSE | re.DOTALL,
)

Token = tuple[str, str]
"""A style's name, and text."""


@dataclass(frozen=True)
class Line:
    number: int
    tokens: list[Token]
    figures: SourceLine
    follows_gap: bool


@dataclass(frozen=True)
class File:
    name: str
    lines: list[Line]
    left_out: int
    """Lines with figures for which there was no room."""


def line_anchor(profile: Profile, file: str, line: int) -> str:
    return f"{anchor(profile)}-{list(profile.sources).index(file)}-{line}"


def columns(profile: Profile) -> dict[str, str]:
    """The columns that have a value, each with the term that says where this profile's come from."""
    lines = source_lines(profile).values()
    variants = {
        "line_time": ":hardware" * (profile.sampling is not None and profile.sampling.origin == "hardware"),
        "efficiency": ":compiled" * has_compiled_lines(profile),
    }
    return {
        key: key + variants.get(key, "")
        for key, name in _COLUMNS.items()
        if any(getattr(line, name) is not None for line in lines)
    }


def stall_colours(profile: Profile) -> dict[str, str]:
    """Names of colours in the style sheet, for the launch's main reasons."""
    return dict(zip(profile.sampling.stalls if profile.sampling else (), _STALL_COLOURS, strict=False))


def shown_code(profile: Profile, profiles: int) -> set[int]:
    return heat.worth_showing(profile.machine_code, min(_MAX_INSTRUCTIONS, _INSTRUCTIONS_A_PAGE // profiles))


def is_instruction(row: Instruction | heat.Omitted) -> bool:
    return isinstance(row, Instruction)


def anchors(profile: Profile, listed: Sequence[File]) -> dict[tuple[str, int], str]:
    """The anchors of the lines that the page has."""
    return {
        (file.name, line.number): line_anchor(profile, file.name, line.number)
        for file in listed
        for line in file.lines
    }


def files(profile: Profile, profiles: int) -> Iterator[File]:
    """The functions that the kernel reaches; if those are too long, the lines that ran and their context."""
    figures: defaultdict[str, dict[int, SourceLine]] = defaultdict(dict)
    for (file, number), line in source_lines(profile).items():
        figures[file][number] = line
    most = min(_MAX_LINES, max(_LINES_A_PAGE // profiles // max(len(figures), 1), _MIN_LINES))
    for name in dict.fromkeys((*(function.file for function in profile.functions), *figures)):
        source, lines = profile.sources.get(name, []), figures[name]
        numbers = [number for number in _chosen(profile, name, lines, most) if 0 < number <= len(source)]
        if not numbers:
            continue
        tokens = _coloured(source[: numbers[-1]])
        shown = [
            Line(number, tokens[number - 1], lines.get(number) or SourceLine(), number > before + 1)
            for before, number in pairwise([numbers[0] - 1, *numbers])
        ]
        yield File(name, shown, sum(lines[number].has_figures for number in lines.keys() - set(numbers)))


def _chosen(profile: Profile, file: str, lines: dict[int, SourceLine], most: int) -> list[int]:
    """`lines` has the most telling first."""
    functions = (function for function in profile.functions if function.file == file)
    whole = {number for one in functions for number in range(one.first_line, one.last_line + 1)}
    whole.update(*excerpts.stretches(profile, [(file, number) for number in lines]).get(file, ()))
    if len(whole) <= most:
        return sorted(whole)
    chosen: set[int] = set()
    for number in lines:
        if len(chosen) < most and lines[number].has_figures:
            chosen.update(range(number - _CONTEXT_LINES, number + _CONTEXT_LINES + 1))
    return sorted(chosen)


def _coloured(source: Sequence[str]) -> list[list[Token]]:
    text = "\n".join(line.removesuffix("\r").expandtabs(4) for line in source).removeprefix("\ufeff")
    lines: list[list[Token]] = [[]]
    room = _MAX_CHARACTERS
    for style, token in _tokens(text):
        for index, part in enumerate(token.split("\n")):
            if index:
                lines.append([])
                room = _MAX_CHARACTERS
            if part and room >= 0:
                lines[-1].append((style, part if len(part) <= room else f"{part[:room]}…"))
                room -= len(part)
    return lines


def _tokens(text: str) -> Iterator[Token]:
    reached = 0
    for match in _TOKEN.finditer(text):
        yield "", text[reached : match.start()]
        yield match.lastgroup or "", match[0]
        reached = match.end()
    yield "", text[reached:]


def pictured(profile: Profile, profiles: int) -> set[int]:
    """The `id` of each access that gets a picture: the wasteful ones, then the busiest."""
    ranked = (*profile.wasteful_lines, *sorted(profile.lines, key=lambda site: -site.bytes))
    most = min(_MAX_PICTURES, _PICTURES_A_PAGE // profiles)
    return set(list(dict.fromkeys(id(site) for site in ranked if site.example))[:most])


def shares_its_room(profile: Profile, profiles: Sequence[Profile]) -> bool:
    """Whether a page of its kernel alone would draw more of its accesses."""
    namesakes = sum(one.kernel == profile.kernel for one in profiles)
    return len(pictured(profile, namesakes)) > len(pictured(profile, len(profiles)))


def has_picture(site: LineFigures, chosen: set[int]) -> bool:
    return id(site) in chosen


@dataclass(frozen=True)
class Piece:
    """Bytes of a segment that some lanes use."""

    offset: int
    length: int
    lanes: str


@dataclass(frozen=True)
class Segment:
    address: int
    follows_gap: bool
    pieces: list[Piece]


def _lanes_by_piece(example: WaveExample, piece_bytes: int) -> dict[tuple[int, int], list[int]]:
    """Each access cut at multiples of `piece_bytes`, by its start and end, in order of address."""
    lanes = defaultdict(list)
    for lane, address in enumerate(example.addresses):
        if address is not None:
            end = address + example.width_bytes
            for edge in range(address - address % piece_bytes, end, piece_bytes):
                lanes[max(address, edge), min(end, edge + piece_bytes)].append(lane)
    return dict(sorted(lanes.items()))


def _naming(lanes: Sequence[int]) -> str:
    return f"lane {lanes[0]}" if len(lanes) == 1 else f"{len(lanes)} lanes from {min(lanes)}"


def segments(example: WaveExample) -> list[Segment]:
    """The blocks of global memory that a wave's request touches."""
    size, found = example.segment_bytes, list[Segment]()
    for index, same in groupby(_lanes_by_piece(example, size).items(), key=lambda item: item[0][0] // size):
        pieces = [Piece(start % size, end - start, _naming(lanes)) for (start, end), lanes in same]
        found.append(Segment(index * size, bool(found) and index * size > found[-1].address + size, pieces))
    return found


def banks(example: WaveExample) -> list[list[str]]:
    """For each word of a row of banks, the lanes on each distinct word that falls there."""
    words: defaultdict[int, list[int]] = defaultdict(list)
    for (start, _), lanes in _lanes_by_piece(example, _WORD_BYTES).items():
        words[start // _WORD_BYTES] += lanes
    columns: list[list[str]] = [[] for _ in range(max(example.segment_bytes // _WORD_BYTES, 1))]
    for word, lanes in words.items():
        columns[word % len(columns)].append(_naming(lanes))
    return columns
