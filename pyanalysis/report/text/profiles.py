"""The text report's view of a profile: throughput, coalescing, occupancy and the worst line."""

import math
from collections.abc import Iterator, Sequence

from rich.text import Text

from pyanalysis.counters.names import IN_SETS
from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.report import wording
from pyanalysis.report.model import Report
from pyanalysis.report.terminal import Cell, Page, header, styled
from pyanalysis.report.wording import FAIR, GOOD, place
from pyanalysis.sections.counters.analysis import HardwareFigures
from pyanalysis.sections.roofline.throughput import Throughput
from pyanalysis.text import count, duration, percent, rate, size

_STATUS_STYLES = {"identical": "green", "not-repeatable": "yellow", "skipped": "yellow"}


def block(page: Page, report: Report, profile: Profile, *, everything: bool) -> None:
    kernel = report.kernel(profile.kernel_id)
    variant = f" ({kernel.variant})" if kernel and kernel.variant else ""
    page.blank()
    page.paragraph("", (profile.kernel, "bold"), variant, (f"  {_launch(profile)}", "dim"), most_lines=2)
    for label, value in _figures(profile, everything=everything):
        page.paragraph(styled((f"  {label:<12}", "dim")), value, most_lines=None if everything else 3)
    label, lines = _lines(profile, everything=everything)
    faults: dict[tuple[str, str], list[str | None]] = {}
    for line in lines:
        where = place(line.file, line.line)
        faults.setdefault((where, _excerpt(profile, line, page.width - len(where) - 16)), []).append(
            _access(line)
        )
    for (where, source), said in faults.items():
        page.line((f"  {label:<12}", "dim"), (where, "cyan"), "  ", (source, "bold"))
        for what in dict.fromkeys(filter(None, said)):
            page.paragraph(" " * 14, what)
        label = ""


def rows(page: Page, report: Report, profiles: Sequence[Profile]) -> None:
    """One line each, for the profiles that have no room for more."""
    if not profiles:
        return
    heads = ("throughput", "loads", "stores", "occupancy", "worst line")
    table = [header("Also profiled", *heads)]
    figures = [_figures_in_a_row(profile) for profile in profiles]
    room = page.width - 44 - max(len(heads[-1]), *(row[-1].cell_len for row in figures))
    for profile, row in zip(profiles, figures, strict=True):
        table.append([f"  {_short_label(report, profile, room)}", *row])
    page.blank()
    page.table(table, "<>>>><")


def _figures_in_a_row(profile: Profile) -> list[Text]:
    coalescing, worst, speed = profile.coalescing, profile.worst_line, profile.throughput.bytes_per_second
    if profile.replay.status != "identical":
        last = _status(profile.replay.status)
    elif profile.totals is None:
        last = styled(("no lines", "yellow"))
    else:
        last = styled((place(worst.file, worst.line), "cyan") if worst else "none")
    return [
        styled(wording.UNKNOWN if speed is None else rate(speed)),
        _graded(coalescing.load_efficiency if coalescing else None),
        _graded(coalescing.store_efficiency if coalescing else None),
        _theoretical(profile, "≤"),
        last,
    ]


def _short_label(report: Report, profile: Profile, room: int) -> str:
    """The name gives way to what tells this profile from others of that name."""
    kernel = report.kernel(profile.kernel_id)
    marks = [kernel.variant] if kernel and kernel.variant else []
    if sum(one.is_replayed for one in report.profiles_of(profile.kernel_id)) > 1:
        marks.insert(0, f"launch {profile.launch_index:,}")
    suffix = f" ({', '.join(marks)})" if marks else ""
    most = max(room - len(suffix), 10)
    return (profile.kernel if len(profile.kernel) <= most else f"{profile.kernel[: most - 1]}…") + suffix


def _launch(profile: Profile) -> str:
    local = f" in groups of {wording.sizes(profile.local_size)}" if profile.local_size else ""
    chosen = " (the driver's choice)" if profile.local_size_source == "probed" else ""
    return f"launch {profile.launch_index:,}, {wording.sizes(profile.global_size)}{local}{chosen}"


def _status(status: str) -> Text:
    return styled((status, _STATUS_STYLES.get(status, "bold red")))


def _graded(fraction: float | None) -> Text:
    if fraction is None:
        return styled(wording.UNKNOWN)
    colour = "green" if fraction >= GOOD else "yellow" if fraction >= FAIR else "red"
    return styled((percent(fraction), f"bold {colour}"))


def _origin(words: str) -> tuple[str, str]:
    return f" ({words})", "dim"


def _figures(profile: Profile, *, everything: bool) -> Iterator[tuple[str, Cell]]:
    yield "replay", _replay(profile)
    if (
        profile.replay.instrumented_status in ("differs", "not-repeatable")
        and profile.replay.status == "identical"
    ):
        yield "", styled(("The instrumented run gave other output, so counts may be off.", "yellow"))
    if profile.throughput.bytes_read is not None:
        yield "throughput", _throughput(profile)
    if profile.coalescing:
        yield "coalescing", _coalescing(profile)
    if profile.occupancy:
        yield "occupancy", _occupancy(profile)
    if everything and (advice := profile.occupancy_advice):
        yield "", " ".join([advice.explanation, *(f"{step.message}." for step in advice.steps)])
    if profile.hardware:
        yield from _hardware(profile, profile.hardware, everything=everything)
    for comparison in profile.comparisons:
        if comparison.message:
            yield "disagrees", styled((comparison.message, "yellow"))
    if everything:
        yield from _details(profile)
    if profile.is_replayed and profile.totals is None:
        yield "no lines", _why_no_lines(profile)
    if profile.uncounted:
        first = profile.uncounted[0]
        sites = count(len(profile.uncounted), "site")
        yield "not counted", f"{sites}, as {place(first.file, first.line)}: {first.reason}"


def _details(profile: Profile) -> Iterator[tuple[str, Cell]]:
    if profile.rounds and profile.rounds.message:
        yield "rounds", profile.rounds.message
    if profile.roofline:
        yield "roofline", profile.roofline.message
    if profile.size:
        yield "size", profile.size.message


def _replay(profile: Profile) -> Text:
    replay = profile.replay
    elsewhere = f" on {replay.device}" if replay.same_device is False else ""
    text = styled(_status(replay.status), elsewhere)
    if profile.device_ns is not None:
        text = styled(text, ", ", (duration(profile.device_ns), "bold"))
        if profile.application_ns is not None and profile.shape_median_ns is not None:
            own, median = duration(profile.application_ns), duration(profile.shape_median_ns)
            text = styled(text, _origin(f"application: {own}, median {median}"))
    return styled(text, f": {replay.reason}") if replay.reason else text


def _throughput(profile: Profile) -> Text:
    figures, roofline = profile.throughput, profile.roofline
    if figures.bytes_per_second is None:
        return styled("unknown, since the device gave no valid time")
    text = styled((rate(figures.bytes_per_second), "bold"))
    if figures.fraction_of_peak is not None and figures.peak_bytes_per_second:
        share = wording.share(figures.fraction_of_peak, 1)
        text = styled(
            text, _peak_basis(figures), f"{share} of the {rate(figures.peak_bytes_per_second)} peak"
        )
    if profile.size:
        return styled(text, "; ", (f"{profile.size.verdict.replace('-', ' ')} to mean much", "yellow"))
    return styled(text, f"; {roofline.bound}-bound") if roofline else text


def _peak_basis(figures: Throughput) -> str:
    """Where caches serve some of the bytes, the share of the peak is not that of the rate before it."""
    if figures.memory_bytes_basis == "dram":
        return "; DRAM at "
    asked = (figures.bytes_read or 0) + (figures.bytes_written or 0)
    return "; distinct bytes at " if (figures.memory_bytes or 0) < 0.95 * asked else ", "


def _coalescing(profile: Profile) -> Text:
    figures = profile.coalescing
    if figures is None:
        return styled(wording.UNKNOWN)
    sampled = profile.sampled_fraction or 1
    origin = f"{'approximate ' * figures.is_approximate}{figures.arch} model"
    origin += f", {wording.share(sampled, 1)} sampled" if sampled < 1 else ""
    loads, stores = _graded(figures.load_efficiency), _graded(figures.store_efficiency)
    return styled("loads ", loads, ", stores ", stores, _origin(origin))


def _theoretical(profile: Profile, at_most: str) -> Text:
    occupancy = profile.occupancy
    if occupancy is None:
        return styled(wording.UNKNOWN)
    return styled(
        at_most if occupancy.is_upper_bound and occupancy.waves else "", _graded(occupancy.theoretical)
    )


def _occupancy(profile: Profile) -> Text:
    occupancy, advice = profile.occupancy, profile.occupancy_advice
    if occupancy is None:
        return styled(wording.UNKNOWN)
    if not occupancy.waves and advice:
        return styled(_graded(0), f". {advice.explanation}")
    limited = f", limited by {' and '.join(occupancy.limiters)}" if occupancy.limiters else ""
    facts = [f"{occupancy.arch} model"]
    facts.append(
        "registers unknown" if occupancy.registers is None else count(occupancy.registers, "register")
    )
    if profile.resources.spill_bytes:
        facts.append(f"{profile.resources.spill_bytes:,} bytes spilled")
    if occupancy.work_group_size != math.prod(profile.local_size or ()):
        facts.append(f"as groups of {occupancy.work_group_size:,}")
    return styled(_theoretical(profile, "at most "), limited, _origin(", ".join(facts)))


def _hardware(profile: Profile, hardware: HardwareFigures, *, everything: bool) -> Iterator[tuple[str, Cell]]:
    phrases = list(_main_counters(profile, hardware))
    if everything or not phrases:
        phrases += _other_counters(hardware)
    raw = [
        f"{name} {round(value, 2):,}"
        for name, value in profile.counters.items()
        if name not in IN_SETS or not phrases
    ]
    doubt = "; other work on the GPU was counted too" if hardware.disturbed else ""
    yield "hardware", styled(", ".join(phrases or raw), (doubt, "yellow"))
    if phrases and raw:
        yield "counters", ", ".join(raw)


def _main_counters(profile: Profile, hardware: HardwareFigures) -> Iterator[str]:
    if hardware.dram_bytes_per_second is not None:
        yield f"DRAM {rate(hardware.dram_bytes_per_second)}"
    for one in profile.comparisons:
        if one.figure == "coalescing_efficiency":
            yield f"overall coalescing {percent(one.hardware)} (model {percent(one.model)})"
        elif one.figure == "bank_conflicts":
            yield f"{one.hardware:,.0f} bank conflicts (model {one.model:,.0f})"
    if hardware.achieved_occupancy is not None:
        yield f"achieved occupancy {wording.share(hardware.achieved_occupancy, 1)}"


def _other_counters(hardware: HardwareFigures) -> Iterator[str]:
    amounts = {
        "read from DRAM": hardware.dram_bytes_read,
        "written to DRAM": hardware.dram_bytes_written,
        "through L2": hardware.l2_bytes,
        "through L1": hardware.l1_bytes,
    }
    yield from (f"{size(amount)} {what}" for what, amount in amounts.items() if amount is not None)
    if hardware.instructions is not None:
        yield count(hardware.instructions, "instruction")
    corrected = " (corrected: twice the counter)" if hardware.l2_hit_rate_corrected else ""
    shares = {
        "L1 hits": hardware.l1_hit_rate,
        f"L2 hits{corrected}": hardware.l2_hit_rate,
        "active lanes": hardware.active_lane_fraction,
        **{f"{pipe} pipe": share for pipe, share in hardware.pipes.items() if share},
        **{f"stalled on {cause}": share for cause, share in hardware.stalls.items() if share},
    }
    yield from (f"{what} {wording.share(share, 1)}" for what, share in shares.items() if share is not None)


def _why_no_lines(profile: Profile) -> str:
    if failure := profile.failure:
        return f"{place(failure.file, failure.line)}: {failure.reason}" if failure.line else failure.reason
    return profile.replay.instrumented_reason or "the kernel was not instrumented"


def _lines(profile: Profile, *, everything: bool) -> tuple[str, Sequence[LineFigures]]:
    if wasteful := profile.wasteful_lines:
        return "worst line", wasteful[: 5 if everything else 1]
    return "top line", [profile.busiest_line] if profile.busiest_line else []


def _excerpt(profile: Profile, line: LineFigures, room: int) -> str:
    """The access's source line, or in a long one, the part from the access onwards."""
    access = " ".join(line.text.split())
    source = " ".join((profile.source_line(line.file, line.line) or access).split())
    if len(source) > room:
        source = source.partition(" //")[0]
    start = source.find(access)
    if len(source) <= room or 0 <= start < room - len(access):
        return source
    if start < 0:
        return access
    statement = max(source.rfind(mark, 0, start) for mark in ";{}") + 1
    return f"… {source[statement if start + len(access) - statement < room - 3 else start :].lstrip()}"


def _access(line: LineFigures) -> str | None:
    """What is wrong with it, if anything."""
    subject = f"{line.kind} of {line.argument}" if line.argument else line.kind
    if line.bank_conflicts and line.bank_conflict_ways:
        return f"{subject}: {line.bank_conflict_ways:.2g}-way bank conflict"
    if line.excess_transactions and line.needed_per_request and line.fewest_per_request:
        needed, fewest = line.needed_per_request, line.fewest_per_request
        return f"{subject}: {line.pattern_text}; {needed:.3g} transactions, not {fewest:.3g}"
    if (line.requests_per_wave or 1) > 1 and (line.efficiency or 1) < GOOD:
        return f"{subject}: split into {line.requests_per_wave:.3g} requests; use an aligned vector type"
    return None
