"""Read Oclgrind's error messages. It has no other way to give them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

FATAL = "fatal"
"""The kind of message with which Oclgrind gives up, as for a function that it lacks."""

_START = re.compile(
    r"^(?:(?P<race>Read-write|Write-write) data race|Invalid (?P<invalid>read|write) of size (?P<size>\d+))"
    r" at (?P<space>\w+) memory address 0x(?P<address>[0-9a-f]+)$"
    r"|^Work-group divergence detected \((?P<divergence>barrier|async copy)\)$",
    re.MULTILINE,
)
_ITEM = re.compile(r"Local\((\d+),(\d+),(\d+)\) Group\(\d+,\d+,(\d+)\)")
_PLACE = re.compile(r"^\tAt line (\d+) \(column (\d+)\) of (.*):$", re.MULTILINE)
_ARRIVED = re.compile(r"Only (\d+) out of (\d+) work-items")
_SECOND_PARTY = re.compile(r"^\t(?:Second entity: |Previous work-items executed:)", re.MULTILINE)
_INSTRUCTION = re.compile(r"^\t  (?:%\S+ = )?(?:tail )?(?:(load|store) |call [^@\n]*@(\S+?)\()", re.MULTILINE)
_VECTOR_LOAD = re.compile(r"^\t  %\S+ = load (?:volatile )?<\d+ x ", re.MULTILINE)
_OPERATIONS = {
    "atomic": re.compile(r"_Z\d+atom"),
    "read": re.compile(r"load|_Z\d+(?:vload|read_image)"),
    "write": re.compile(r"store|llvm\.memset|_Z\d+(?:vstore|write_image)"),
}
_FATAL_OPENING = "OCLGRIND FATAL ERROR"
_FATAL = re.compile(rf"{_FATAL_OPENING} .*\n\s*(.*)")
_OFFSET_BITS = {"global": 48, "local": 48, "private": 32}
"""The bits above these number the buffer or variable."""


@dataclass(frozen=True)
class Party:
    """A work-item's share in an error. A copy that a whole work-group makes has neither item nor line."""

    operation: str
    group: int | None = None
    """Its place in the sample."""
    local_id: tuple[int, ...] = ()
    file: str | None = None
    line: int | None = None
    column: int = 0
    is_compare_and_swap: bool = False
    loads_vector: bool = False


@dataclass(frozen=True)
class Message:
    kind: str
    """The id of its finding."""
    parties: tuple[Party, ...]
    space: str | None = None
    number: int = 0
    """The number of the buffer or variable that is nearest to the address; 0 for NULL."""
    offset: int | None = None
    """From its start, so it may be negative."""
    size_bytes: int = 0
    arrived: int | None = None
    group_items: int | None = None
    cause: str | None = None


def messages(lines: Iterable[str]) -> Iterator[Message]:
    """The messages of the kinds that become findings, and `FATAL` ones.

    One that a kill cut short is left out.
    """
    for text in _paragraphs(lines):
        if fatal := _FATAL.match(text):
            yield Message(FATAL, (), cause=fatal[1].strip())
        elif (start := _START.match(text)) and text.endswith(("\n\n", "\t\n")):
            body = text[start.end() :]
            yield _divergence(start, body) if start["divergence"] else _access(start, body)


def _paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Only a message's first line starts at the margin, but for the cause of a fatal error."""
    own: list[str] = []
    for line in lines:
        if own and not line[0].isspace() and not (len(own) == 1 and own[0].startswith(_FATAL_OPENING)):
            yield "".join(own)
            own = []
        own.append(line)
    yield "".join(own)


def _access(start: re.Match[str], body: str) -> Message:
    space, address = start["space"], int(start["address"], 16)
    bits = _OFFSET_BITS[space]
    number = (address + (1 << bits - 1)) >> bits
    place = space, number % (1 << 64 - bits), address - (number << bits)
    if start["invalid"]:
        return Message("out-of-bounds", (_party(body, start["invalid"]),), *place, int(start["size"]))
    halves = _SECOND_PARTY.split(body, maxsplit=1)
    known = [_operation(half) for half in halves]
    if start["race"] == "Write-write":
        unknown = "write"
    else:
        unknown = "write" if "read" in known else "read" if "write" in known else "access"
    parties = (_party(half, operation or unknown) for half, operation in zip(halves, known, strict=True))
    return Message("data-race", tuple(sorted(parties, key=lambda one: one.operation == "read")), *place)


def _divergence(start: re.Match[str], body: str) -> Message:
    operation = "barrier" if start["divergence"] == "barrier" else "copy"
    parties = tuple(_party(half, operation) for half in _SECOND_PARTY.split(body, maxsplit=1))
    if found := _ARRIVED.search(body):
        return Message("barrier-divergence", parties, arrived=int(found[1]), group_items=int(found[2]))
    return Message("barrier-divergence", parties)


def _operation(text: str) -> str | None:
    """None for an instruction that both reads and writes, such as the copy of a struct."""
    found = _INSTRUCTION.search(text)
    word = (found[1] or found[2]) if found else ""
    return next((name for name, pattern in _OPERATIONS.items() if pattern.match(word)), None)


def _party(text: str, operation: str) -> Party:
    item, place, instruction = _ITEM.search(text), _PLACE.search(text), _INSTRUCTION.search(text)
    return Party(
        operation=operation,
        group=int(item[4]) if item else None,
        local_id=tuple(map(int, item.groups()[:3])) if item else (),
        file=place[3] if place else None,
        line=int(place[1]) or None if place else None,
        column=int(place[2]) if place else 0,
        is_compare_and_swap=bool(instruction and "cmpxchg" in (instruction[2] or "")),
        loads_vector=bool(_VECTOR_LOAD.search(text)),
    )
