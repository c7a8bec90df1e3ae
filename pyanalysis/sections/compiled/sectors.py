"""Give each access of the source the requests and sectors of the instructions that were compiled from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from pyanalysis.access_model.address_sample import Sample, Site, requests_of
from pyanalysis.access_model.coalescing import AccessModel
from pyanalysis.architectures import Architecture
from pyanalysis.profile.accesses import CoalescingFigures, LineFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.ptx.opcodes import SECTOR_BYTES, WAVE_SIZE, access_of
from pyanalysis.sections.compiled.tables import EXAMPLES
from pyanalysis.trace.checkpoints import Row

_COUNTED_SPACES = ("global", "constant")


def in_place_of_model(
    profile: Profile, arch: Architecture, accesses: Sequence[Row], *, by_line: bool
) -> Profile:
    """Unless `by_line`, only the totals are replaced."""
    instructions = _instructions(profile, arch, accesses)
    coalescing = _coalescing(instructions, arch)
    if not by_line:
        return replace(profile, coalescing=coalescing)
    written = [one for one in profile.lines if one.space in _COUNTED_SPACES]
    on_line = defaultdict(list)
    for one in written:
        on_line[one.file, one.line, one.kind].append(one)
    compiled_from: dict[object, list[LineFigures]] = defaultdict(list)
    for one in (each for each in instructions if each.line):
        source = _source_of(one, on_line[one.file, one.line, one.kind])
        compiled_from[id(source) if source else (one.file, one.line, one.kind, one.argument)].append(one)
    lines = [
        _with_counts(one, compiled_from.pop(id(one), [])) if one.space in _COUNTED_SPACES else one
        for one in profile.lines
    ]
    lines += [_with_counts(_summed(same), same) for same in compiled_from.values()]
    lines.sort(key=lambda one: (one.file, one.line))
    return replace(profile, coalescing=coalescing, lines=tuple(lines))


def _instructions(profile: Profile, arch: Architecture, accesses: Sequence[Row]) -> list[LineFigures]:
    """Each instruction's exact counts, with the pattern that its examples show."""
    rows = (row for row in accesses if min(row["requests"], row["lanes"], row["sectors"]) > 0)
    sites = {site: row for row in rows if (site := _site(profile, row))}
    examples = profile.tables.table(EXAMPLES).rename_columns({"access": "site", "wave": "group"})
    for name, column in (("slice", examples["group"]), ("step", examples["group"])):
        examples = examples.append_column(name, column)
    sample = Sample(
        list(sites), {}, requests_of(examples.append_column("region", pa.nulls(len(examples), pa.uint32())))
    )
    model = AccessModel(sample, list(sites), arch.name, arch.memory)
    return [
        _exact(
            model.line(site),
            row,
            site in model.with_neighbours and not _wastes_as_written(profile, site, row),
        )
        for site, row in sites.items()
    ]


def _wastes_as_written(profile: Profile, site: Site, row: Row) -> bool:
    """Then its neighbours in the code are no excuse: they may be its own later trips, in an unrolled loop."""
    return any(
        one.is_wasteful and not set(row["arguments"]).isdisjoint(one.argument_indices)
        for one in profile.lines
        if (one.file, one.line, one.kind) == (site.file, site.line, site.kind)
        and one.space in _COUNTED_SPACES
    )


def _site(profile: Profile, row: Row) -> Site | None:
    if (access := access_of(row["opcode"])) is None:
        return None
    file, line = row["file"] or "", row["line"] or 0
    functions = (
        one.name for one in profile.functions if one.file == file and one.first_line <= line <= one.last_line
    )
    return Site(
        id=row["id"],
        kind=access.kind,
        file=file,
        line=line,
        column=0,
        function=next(functions, profile.kernel),
        text=(profile.source_line(file, line) or "").strip(),
        executions=row["lanes"],
        space="global",
        variable=", ".join(_argument_name(profile, index) for index in row["arguments"]) or None,
        bytes=row["lanes"] * access.width_bytes,
        width=access.width_bytes,
        alignment=access.width_bytes,
        block=row["block"],
        epoch=row["id"],
    )


def _argument_name(profile: Profile, index: int) -> str:
    names = (one.argument for one in profile.lines if one.argument_indices == (index,) and one.argument)
    return next(names, f"argument {index}")


def _exact(modelled: LineFigures, row: Row, has_neighbours: bool) -> LineFigures:
    """Beside `a[i].y`, the sectors that `a[i].x` half uses are no waste. Only the examples can tell that."""
    requests, sectors, fewest = row["requests"], row["sectors"], row["fewest_sectors"]
    exact = replace(
        modelled,
        space="constant" if ".const" in row["opcode"] else "global",
        argument_indices=tuple(row["arguments"]),
        requests=requests,
        transactions=sectors,
        efficiency=row["addresses"] * (modelled.width_bytes or 0) / (sectors * SECTOR_BYTES),
        active_lane_fraction=row["lanes"] / (requests * WAVE_SIZE),
        span_bytes=None,
    )
    if has_neighbours and sectors > fewest:
        return replace(exact, excess_transactions=min(modelled.excess_transactions or 0, sectors - fewest))
    return replace(
        exact,
        needed_per_request=sectors / requests,
        fewest_per_request=fewest / requests,
        excess_transactions=sectors - fewest,
    )


def _source_of(instruction: LineFigures, candidates: Sequence[LineFigures]) -> LineFigures | None:
    """PTX gives no columns, so the accesses of one line are told by their argument and their pattern."""
    reached = set(instruction.argument_indices)
    return max(
        (
            one
            for one in candidates
            if reached & set(one.argument_indices) or not (reached and one.argument_indices)
        ),
        key=lambda one: (
            one.argument_indices == instruction.argument_indices,
            one.pattern == instruction.pattern,
            one.pattern_bytes == instruction.pattern_bytes,
        ),
        default=None,
    )


def _summed(instructions: Sequence[LineFigures]) -> LineFigures:
    """An access that the source does not show at this line."""
    executions, moved = sum(one.executions for one in instructions), sum(one.bytes for one in instructions)
    return replace(instructions[0], executions=executions, bytes=moved)


def _with_counts(access: LineFigures, instructions: Sequence[LineFigures]) -> LineFigures:
    """With no instructions, the compiler has removed the access, or merged it into another."""
    requests = sum(one.requests or 0 for one in instructions)
    counted = replace(
        access,
        requests=requests,
        transactions=_sectors(instructions),
        efficiency=_efficiency(instructions),
        origin="replay",
        basis="compiled",
    )
    if not instructions:
        return replace(counted, needed_per_request=None, fewest_per_request=None, excess_transactions=None)

    def mean(field: str) -> float:
        return float(sum((getattr(one, field) or 0) * (one.requests or 0) for one in instructions) / requests)

    counted = replace(
        counted,
        needed_per_request=mean("needed_per_request"),
        fewest_per_request=mean("fewest_per_request"),
        excess_transactions=sum(one.excess_transactions or 0 for one in instructions),
        active_lane_fraction=mean("active_lane_fraction"),
    )
    # The source's pattern rests on far more requests, so it stands unless the two disagree about waste.
    if access.pattern and access.is_wasteful == counted.is_wasteful:
        return counted
    typical = max(instructions, key=lambda one: (one.excess_transactions or 0, one.requests or 0))
    fields = ("pattern", "pattern_bytes", "pattern_text", "pattern_varies", "example")
    return replace(counted, **{name: getattr(typical, name) for name in fields})


def _sectors(instructions: Sequence[LineFigures]) -> int:
    return sum(one.transactions or 0 for one in instructions)


def _efficiency(instructions: Sequence[LineFigures]) -> float | None:
    used = sum((one.efficiency or 0) * (one.transactions or 0) for one in instructions)
    return round(used / _sectors(instructions), 12) if instructions else None


def _coalescing(instructions: Sequence[LineFigures], arch: Architecture) -> CoalescingFigures:
    loads, stores = (
        [one for one in instructions if (one.space, one.kind) == ("global", kind)]
        for kind in ("load", "store")
    )
    others = [one for one in instructions if one.space == "constant" or one.kind == "atomic"]
    return CoalescingFigures(
        arch=arch.name,
        load_efficiency=_efficiency(loads),
        store_efficiency=_efficiency(stores),
        load_transactions=_sectors(loads),
        store_transactions=_sectors(stores),
        load_requests=sum(one.requests or 0 for one in loads),
        store_requests=sum(one.requests or 0 for one in stores),
        transaction_name=arch.memory.coalescing.unit,
        wave_size=WAVE_SIZE,
        is_approximate=False,
        origin="replay",
        other_transactions=_sectors(others),
        other_efficiency=_efficiency(others),
        basis="compiled",
    )
