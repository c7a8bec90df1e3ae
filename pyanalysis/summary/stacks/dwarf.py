"""The source place of a code address, and the inlined calls that led to it, from DWARF."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any

from elftools.dwarf.ranges import BaseAddressEntry

from pyanalysis.text import decode

Place = tuple[str | None, str | None, int | None]
"""A function, a file and a line."""

_FUNCTIONS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_SCOPES = ("DW_TAG_namespace", "DW_TAG_module")
_NAMES = ("DW_AT_linkage_name", "DW_AT_name")
_MAX_REFERENCES = 4


class DebugInfo:
    def __init__(self, elf: Any) -> None:
        self._dwarf = elf.get_dwarf_info(follow_links=False)
        self._index = self._dwarf.get_aranges()
        self._file = cache(self._read_file)
        self._with_code: dict[int, list[tuple[Any, list[range]]]] = {}
        self._lines: dict[int, list[tuple[int, bool, int, int]]] = {}

    def places(self, address: int) -> list[Place]:
        """From the innermost function outwards; empty if no line covers the address."""
        unit = self._unit(address)
        if unit is None or (line := self._line(unit, address)) is None:
            return []
        places: list[Place] = []
        for entry in reversed(list(self._functions(unit.get_top_DIE(), address))):
            places.append((_name(entry), self._file(unit, line[0]), line[1] or None))
            if entry.tag == "DW_TAG_subprogram":
                break
            line = _value(entry, "DW_AT_call_file", -1), _value(entry, "DW_AT_call_line", 0)
        return places or [(None, self._file(unit, line[0]), line[1] or None)]

    def line_at(self, address: int) -> tuple[str | None, int] | None:
        """The innermost file and line, where 0 is no line. This is much quicker than `places`."""
        unit = self._unit(address)
        line = None if unit is None else self._line(unit, address)
        return (self._file(unit, line[0]), line[1]) if line else None

    def compilation_folders(self) -> set[str]:
        return {decode(_value(unit.get_top_DIE(), "DW_AT_comp_dir", b"")) for unit in self._dwarf.iter_CUs()}

    def _unit(self, address: int) -> Any:
        """The address's compilation unit. Without an index, as from Clang, a large library takes seconds."""
        if self._index and (offset := self._index.cu_offset_at_addr(address)) is not None:
            return self._dwarf.get_CU_at(offset)
        return next((unit for extent, unit in self._unindexed if address in extent), None)

    @cached_property
    def _unindexed(self) -> list[tuple[range, Any]]:
        indexed = {entry.info_offset for entry in self._index.entries} if self._index else set()
        units = (unit for unit in self._dwarf.iter_CUs() if unit.cu_offset not in indexed)
        return [(extent, unit) for unit in units for extent in self._ranges(unit.get_top_DIE())]

    def _children(self, parent: Any) -> list[tuple[Any, list[range]]]:
        """The children that have code, or may hold an entry that has."""
        if parent.offset not in self._with_code:
            children = ((child, list(self._ranges(child))) for child in parent.iter_children())
            self._with_code[parent.offset] = [pair for pair in children if pair[1] or pair[0].tag in _SCOPES]
        return self._with_code[parent.offset]

    def _functions(self, parent: Any, address: int) -> Iterator[Any]:
        """The functions whose code has the address, from the outermost."""
        for child, extents in self._children(parent):
            covers = any(address in extent for extent in extents)
            if covers and child.tag in _FUNCTIONS:
                yield child
            if covers or child.tag in _SCOPES:
                yield from self._functions(child, address)
            if covers:
                return

    def _ranges(self, entry: Any) -> Iterator[range]:
        attributes = entry.attributes
        if "DW_AT_ranges" in attributes:
            base = _value(entry.cu.get_top_DIE(), "DW_AT_low_pc", 0)
            for item in self._dwarf.range_lists().get_range_list_at_offset(
                attributes["DW_AT_ranges"].value, entry.cu
            ):
                if isinstance(item, BaseAddressEntry):
                    base = item.base_address
                else:
                    shift = 0 if item.is_absolute else base
                    yield range(shift + item.begin_offset, shift + item.end_offset)
        elif "DW_AT_low_pc" in attributes and "DW_AT_high_pc" in attributes:
            low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
            yield range(low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value)

    def _line(self, unit: Any, address: int) -> tuple[int, int] | None:
        """The file's index and the line."""
        if unit.cu_offset not in self._lines:
            program = self._dwarf.line_program_for_CU(unit)
            states = (entry.state for entry in (program.get_entries() if program else ()) if entry.state)
            rows = [(state.address, not state.end_sequence, state.file, state.line) for state in states]
            self._lines[unit.cu_offset] = sorted(rows, key=lambda row: row[:2])
        rows = self._lines[unit.cu_offset]
        after = bisect_right(rows, address, key=lambda row: row[0])
        return rows[after - 1][2:] if after and rows[after - 1][1] else None

    def _read_file(self, unit: Any, index: int) -> str | None:
        header = self._dwarf.line_program_for_CU(unit).header
        home = _value(unit.get_top_DIE(), "DW_AT_comp_dir", b"")
        files, folders = list(header["file_entry"]), list(header["include_directory"])
        if header["version"] < 5:
            # Both lists counted from 1 then, and 0 meant the unit's own.
            files, folders = [None, *files], [home, *folders]
        if not 0 <= index < len(files) or files[index] is None:
            return None
        return str(PurePosixPath(*map(decode, (home, folders[files[index].dir_index], files[index].name))))


def _value(entry: Any, attribute: str, otherwise: Any) -> Any:
    return entry.attributes[attribute].value if attribute in entry.attributes else otherwise


def _name(entry: Any) -> str | None:
    for _ in range(_MAX_REFERENCES):
        if named := next((name for name in _NAMES if name in entry.attributes), None):
            return decode(entry.attributes[named].value)
        links = (
            link for link in ("DW_AT_abstract_origin", "DW_AT_specification") if link in entry.attributes
        )
        if (link := next(links, None)) is None:
            break
        entry = entry.get_DIE_from_attribute(link)
    return None
