"""Oclgrind's messages in the user's terms, less those that are no error in the kernel."""

import os
from collections.abc import Iterable, Iterator

from pyanalysis.check import components
from pyanalysis.check.jobs import Legend
from pyanalysis.check.messages import Message, Party
from pyanalysis.check.results import Fault
from pyanalysis.device.group_sample import Portion
from pyanalysis.text import decode
from pyanalysis.trace.checkpoints import Argument, Checkpoint

_MAX_SOURCE_LENGTH = 160


def faults_of(
    found: Iterable[Message], checkpoint: Checkpoint, legend: Legend, portion: Portion
) -> Iterator[Fault]:
    """The first of each cause."""
    seen = set()
    for message in found:
        places = tuple((one.operation, one.file, one.line, one.column) for one in message.parties)
        if (key := (message.kind, message.space, message.number, places)) not in seen and _is_error(
            message, legend
        ):
            seen.add(key)
            yield fault_of(message, _argument(message, checkpoint, legend), legend, portion)


def _is_error(message: Message, legend: Legend) -> bool:
    if message.kind != "data-race":
        return True
    first, second = message.parties
    # OpenCL 1.2 has no atomic load, so a compare-and-swap loop starts from a plain one, which it verifies.
    if first.is_compare_and_swap and second.operation == "read":
        return False
    if second.loads_vector and first.operation == "write":
        written = components.assigned(_line(first, legend), first.column)
        read = components.read(_line(second, legend), second.column)
        if written and read and written.isdisjoint(read):
            return False
    # Oclgrind does not know that waiting for an asynchronous copy orders it in global memory too.
    return message.space != "global" or None not in (first.group, second.group)


def _argument(message: Message, checkpoint: Checkpoint, legend: Legend) -> Argument | None:
    """The one that is nearest to the address."""
    if message.space != "global" or message.number not in legend.memory_numbers:
        return None
    offset = message.offset or 0
    users = (one for one in checkpoint.arguments if one.memory == legend.memory_numbers[message.number])
    return min(users, key=lambda one: max(one.offset - offset, offset + 1 - one.offset - one.size_bytes, 0))


def fault_of(message: Message, argument: Argument | None, legend: Legend, portion: Portion) -> Fault:
    first, *others = message.parties
    second = others[0] if others else None
    offset = message.offset
    return Fault(
        message.kind,
        message.space,
        legend.argument_names[argument.index] if argument else None,
        offset - argument.offset if argument and offset is not None else offset,
        argument.size_bytes if argument else None,
        bool(argument and argument.image),
        first.group != second.group if second and message.space == "global" else None,
        message.arrived,
        message.group_items,
        *_columns(first, legend, portion),
        *_columns(second, legend, portion),
    )


def _columns(
    party: Party | None, legend: Legend, portion: Portion
) -> tuple[str | None, str | None, str | None, int | None, str | None]:
    """Its operation, work-item, file, line and source."""
    if party is None:
        return None, None, None, None, None
    item = None
    if party.group is not None:
        axes = legend.sample.global_id(portion, party.group, party.local_id)
        item = str(axes if len(axes) > 1 else axes[0])
    text = decode(_line(party, legend)).strip()
    return party.operation, item, _file(party), party.line, text[:_MAX_SOURCE_LENGTH] or None


def _file(party: Party) -> str | None:
    return os.path.normpath(party.file) if party.file else None


def _line(party: Party, legend: Legend) -> bytes:
    lines = legend.files.get(_file(party) or "", b"").split(b"\n")
    return lines[party.line - 1] if party.line and party.line <= len(lines) else b""


def first_early_read(found: Iterable[Message]) -> Message | None:
    """Among the accesses through a NULL argument, the first read of a byte that none before it wrote."""
    written: set[int] = set()
    for message in found:
        if (message.kind, message.space, message.number) == ("out-of-bounds", "global", 0):
            places = range(message.offset or 0, (message.offset or 0) + message.size_bytes)
            if message.parties[0].operation == "write":
                written.update(places)
            elif not written.issuperset(places):
                return message
    return None
