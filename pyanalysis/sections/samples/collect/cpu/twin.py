"""Pair the instructions of two compilations of one function.

Older PoCLs inline the kernel into the function that they run, and give that no line table. The kernel
stays in the library too, with lines. The two differ in their prologues, registers and order of instructions.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pyanalysis.sections.samples.collect.cpu.library import Instruction

_WINDOW = 8192
"""Aligning takes memory by the square of the length, so long functions are aligned piece by piece."""
_MAX_MOVE = 64
"""How many instructions away one that was scheduled elsewhere is looked for."""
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


def counterparts(code: Sequence[Instruction], twin: Sequence[Instruction]) -> dict[int, int]:
    """For the address of each instruction that has one, that of its like in the twin."""
    ours, theirs = [_shape(one) for one in code], [_shape(one) for one in twin]
    paired = dict(_aligned(ours, theirs))
    free = set(range(len(twin))) - set(paired.values())
    in_order = dict(paired)
    for our_keys, their_keys in (
        (ours, theirs),
        ([one.mnemonic for one in code], [one.mnemonic for one in twin]),
    ):
        shift = 0
        for index, key in enumerate(our_keys):
            if index in in_order:
                shift = in_order[index] - index
            elif index not in paired:
                near = (index + shift + step * sign for step in range(_MAX_MOVE) for sign in (1, -1))
                if (
                    other := next((at for at in near if at in free and their_keys[at] == key), None)
                ) is not None:
                    paired[index] = other
                    free.remove(other)
    return {code[one].address: twin[other].address for one, other in paired.items()}
