"""What samples of a CPU's machine code say besides the time of each line: vector shares and loops."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.relocation import Relocation
from pyanalysis.profile.samples import LoopTime
from pyanalysis.sections.samples.source_loops import loops_in
from pyanalysis.sections.samples.tables import CALL_STACKS, MACHINE_CODE, SAMPLES

_X86_ONE_LANE = re.compile(
    r"(?!v?p|vbroadcast)\w*s[sdh]|v?cvt\w*s[sdh]2\w+|v?cvtu?si2\w+|v?mov[dqw]|v?p?(ins|extr)\w+"
)
_X86_EITHER = re.compile(r"v?p?(and|andn|or|xor|blendv|ternlog)(p[sd]|[dq])?|v?mov[au]p[sd]|v?movdq\w+")
"""On 128-bit registers, scalar code uses these too, to copy, select, negate and clear."""
_ARM_VECTOR = re.compile(r"\bv\d+\.\d+[bhsd]\b|\b[qz]\d+\b")
_ARM_EITHER = ("mov", "movi", "bsl", "bit", "bif")


def is_vector(text: str | None, instruction_set: str) -> bool | None:
    """Whether an instruction works on several values at once; None if it does not tell.

    Moving one lane in or out does not count: that is how compilers do what they could not vectorise.
    """
    mnemonic, _, operands = (text or "").partition(" ")
    if not mnemonic or instruction_set not in ("x86_64", "aarch64"):
        return None
    if instruction_set == "aarch64":
        return bool(_ARM_VECTOR.search(operands)) and (None if mnemonic in _ARM_EITHER else True)
    if not re.search(r"\b[xyz]mm\d", operands) or _X86_ONE_LANE.fullmatch(mnemonic):
        return False
    is_narrow = not re.search(r"\b[yz]mm", operands)
    moves_memory = "mov" in mnemonic and "[" in operands and not re.search(r"\[r[sbi]p", operands)
    return None if is_narrow and _X86_EITHER.fullmatch(mnemonic) and not moves_memory else True


def vector_instructions(profile: Profile, instruction_set: str) -> dict[int, bool | None]:
    """By address. A call of a built-in function counts as most of its samples there do."""
    texts = {row["address"]: row["text"] for row in profile.tables.rows(MACHINE_CODE)}
    votes: defaultdict[int, Counter[bool | None]] = defaultdict(Counter)
    for row in profile.tables.rows(SAMPLES):
        text = row["callee_text"] or texts.get(row["address"])
        votes[row["address"]][is_vector(text, instruction_set)] += row["count"]
    return {
        address: cast[True] > cast[False] if cast[True] or cast[False] else None
        for address, cast in votes.items()
    }


@dataclass
class _Path:
    """The samples of one instruction that came through the same calls."""

    address: int
    count: int
    calls: list[tuple[str, int]] = field(default_factory=list)


def _paths(profile: Profile) -> list[_Path]:
    stacks: dict[int, _Path] = {}
    for row in profile.tables.rows(CALL_STACKS):
        path = stacks.setdefault(row["stack"], _Path(row["address"], row["count"]))
        path.calls.append((row["file"], row["line"]))
    rest: Counter[int] = Counter()
    for row in profile.tables.rows(SAMPLES):
        if row["address"] is not None:
            rest[row["address"]] += row["count"]
    for path in stacks.values():
        rest[path.address] -= path.count
    return [*stacks.values(), *(_Path(address, count) for address, count in rest.items() if count > 0)]


def _nearest_lines(rows: Iterable[Mapping[str, object]]) -> dict[object, tuple[object, object]]:
    """For each address, the latest line up to it in this order of instructions."""
    nearest = {}
    latest: tuple[object, object] = (None, None)
    for row in rows:
        latest = (row["file"], row["line"]) if row["line"] else latest
        nearest[row["address"]] = latest
    return nearest


def time_by_loop(
    profile: Profile, moved: Relocation, vector: Mapping[int, bool | None], total: int
) -> tuple[LoopTime, ...]:
    """The loops that have samples, the hottest first, and of equals the innermost.

    An instruction with no line, such as a spill, is in a loop if its neighbours on both sides are.
    """
    around: defaultdict[object, set[tuple[str, int, int]]] = defaultdict(set)
    for file, lines in moved.own.items():
        for first, last in loops_in("\n".join(lines)):
            loop = moved.file(file), moved.line(file, first), moved.line(file, last)
            for line in range(first, last + 1):
                around[file, line].add(loop)
    code = sorted(profile.tables.rows(MACHINE_CODE), key=lambda row: row["address"])
    before, after = _nearest_lines(code), _nearest_lines(reversed(code))
    counts: defaultdict[tuple[str, int, int], Counter[bool | None]] = defaultdict(Counter)
    for path in _paths(profile):
        own = around[before.get(path.address)] & around[after.get(path.address)]
        for loop in own.union(*(around[call] for call in path.calls)):
            counts[loop][vector.get(path.address)] += path.count
    loops = [
        LoopTime(*loop, kinds.total() / total, _share(kinds[True], kinds[False]), "replay")
        for loop, kinds in counts.items()
    ]
    return tuple(
        sorted(
            loops, key=lambda one: (-one.fraction, one.last_line - one.first_line, one.file, one.first_line)
        )
    )


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest > 0 else None
