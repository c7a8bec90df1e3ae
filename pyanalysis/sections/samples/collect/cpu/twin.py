"""Pair the instructions of two compilations of one function.

Older PoCLs inline the kernel into the function that they run, and give that no line table. The kernel
stays in the library too, with lines. The two differ in their prologues, registers and order of instructions.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from itertools import pairwise

from pyanalysis.sections.samples.collect.cpu.library import Instruction

_WINDOW = 8192
"""Aligning takes memory by the square of the length, so long functions are aligned piece by piece."""
_MAX_MOVE = 64
"""How many instructions away one that was scheduled elsewhere is looked for."""
_WELL_PAIRED = 0.8
_MAX_CANDIDATES = 3
_STACK_OR_CONSTANT = re.compile(r"\[(?:rsp|rbp|rip|sp|x29)\b[^\]]*\]")
_REGISTER_NUMBER = re.compile(r"(?<=[xyz]mm)\d+|(?<=\b[xwvqdshbzpk])\d+\b")
_GENERAL_REGISTER = re.compile(r"\b(?:r\d+[dwb]?|[re]?(?:[abcd]x|[sd]i|bp)|[abcd]l|[sd]il|bpl)\b")


def _shape(one: Instruction) -> str:
    """What is left of an instruction without the register allocator's and the linker's choices."""
    if one.target is not None:
        return str(one) if one.is_call else one.mnemonic
    operands = _REGISTER_NUMBER.sub("", _STACK_OR_CONSTANT.sub("[]", one.operands))
    return f"{one.mnemonic} {_GENERAL_REGISTER.sub('r', operands)}"


def _common_subsequence(ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[int, int]]:
    """The indices of a longest one, by the bit-parallel algorithm: difflib takes minutes on such input."""
    places: defaultdict[str, int] = defaultdict(int)
    for index, token in enumerate(theirs):
        places[token] |= 1 << index
    ones = (1 << len(theirs)) - 1
    # A row's bit is clear where one more token of `theirs` lengthens the subsequence.
    rows = [ones]
    for token in ours:
        matched = rows[-1] & places[token]
        rows.append((rows[-1] + matched | rows[-1] - matched) & ones)
    pairs, left, right = [], len(ours), len(theirs)
    while left and right:
        if ours[left - 1] == theirs[right - 1]:
            left, right = left - 1, right - 1
            pairs.append((left, right))
        elif rows[left] >> right - 1 & 1:
            right -= 1
        else:
            left -= 1
    return pairs[::-1]


def _aligned(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[int, int]]:
    left = right = 0
    while left < len(ours) and right < len(theirs):
        pairs = _common_subsequence(ours[left : left + _WINDOW], theirs[right : right + _WINDOW])
        is_last = left + _WINDOW >= len(ours) and right + _WINDOW >= len(theirs)
        # A window's end may cut a match off, so only its first half is trusted.
        kept = pairs if is_last else pairs[: (len(pairs) + 1) // 2]
        yield from ((left + one, right + other) for one, other in kept)
        if is_last or not kept:
            return
        left, right = left + kept[-1][0] + 1, right + kept[-1][1] + 1


def _blocks(code: Sequence[Instruction]) -> list[range]:
    """The indices of each basic block."""
    targets = {one.target for one in code}
    starts = [
        index
        for index, one in enumerate(code)
        if index == 0 or one.address in targets or (code[index - 1].target and not code[index - 1].is_call)
    ]
    return [range(*ends) for ends in pairwise([*starts, len(code)])]


class _Pairing:
    def __init__(self, code: Sequence[Instruction], twin: Sequence[Instruction]) -> None:
        self._code, self._twin = code, twin
        self._ours, self._theirs = [_shape(one) for one in code], [_shape(one) for one in twin]
        self.pairs = dict(_aligned(self._ours, self._theirs))
        """From indices in the code to those in the twin."""

    def pair_moved_blocks(self) -> None:
        """Align anew each block that the twin has elsewhere, or has fewer copies of."""
        blocks = _blocks(self._twin)
        block_of = [block for block in blocks for _ in block]
        holders: defaultdict[tuple[str, str], set[range]] = defaultdict(set)
        for index, neighbours in enumerate(pairwise(self._theirs)):
            holders[neighbours].add(block_of[index])
        for block in _blocks(self._code):
            shapes = self._ours[block.start : block.stop]
            homes = Counter(block_of[self.pairs[index]] for index in block if index in self.pairs)
            best = max(homes.values(), default=0)
            if best >= _WELL_PAIRED * len(block):
                continue
            votes: Counter[range] = Counter()
            for neighbours in set(pairwise(shapes)):
                votes.update(holders[neighbours])
            near = next(iter(homes), block).start
            ranks = {one: (-count, abs(one.start - near)) for one, count in votes.items()}
            for other in nsmallest(_MAX_CANDIDATES, ranks, ranks.__getitem__):
                pairs = list(_aligned(shapes, self._theirs[other.start : other.stop]))
                if len(pairs) > max(best, homes.total() * _WELL_PAIRED):
                    best = len(pairs)
                    for index in block:
                        self.pairs.pop(index, None)
                    self.pairs.update((block[ours], other[theirs]) for ours, theirs in pairs)

    def pair_moved_instructions(self) -> None:
        """Give each that is left its nearest like, around the counterpart of the one before it."""
        aligned, taken = dict(self.pairs), set(self.pairs.values())
        mnemonics = [one.mnemonic for one in self._code], [one.mnemonic for one in self._twin]
        for ours, theirs in (self._ours, self._theirs), mnemonics:
            places = defaultdict(list)
            for index, key in enumerate(theirs):
                places[key].append(index)
            expected = 0
            for index, key in enumerate(ours):
                expected = aligned.get(index, expected)
                if index not in self.pairs:
                    likes = places[key]
                    near = likes[bisect(likes, expected - _MAX_MOVE) : bisect(likes, expected + _MAX_MOVE)]
                    if near:
                        self.pairs[index] = min(near, key=lambda at: (at in taken, abs(at - expected - 1)))
                        taken.add(self.pairs[index])


def counterparts(code: Sequence[Instruction], twin: Sequence[Instruction]) -> dict[int, int]:
    """For the address of each instruction that has one, that of its like in the twin."""
    pairing = _Pairing(code, twin)
    pairing.pair_moved_blocks()
    pairing.pair_moved_instructions()
    return {code[ours].address: twin[theirs].address for ours, theirs in pairing.pairs.items()}
