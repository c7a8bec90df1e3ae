"""Add samples up by instruction and by source line."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.relocation import Relocation
from pyanalysis.profile.samples import Instruction, LineTime, Sampling
from pyanalysis.sections.samples import bottleneck, cpu_code, stalls
from pyanalysis.sections.samples.sampled import Sampled
from pyanalysis.sections.samples.tables import MACHINE_CODE, SAMPLED_SOURCES, SAMPLES, SAMPLING
from pyanalysis.sections.section import Modelling
from pyanalysis.trace.checkpoints import Checkpoint


def analyse(profile: Profile, checkpoint: Checkpoint, _: Modelling) -> Profile:
    profile, device = with_samples(profile), checkpoint.kernel.device
    is_own = profile.replay.same_device and profile.section("samples").same_device
    return replace(profile, bottleneck=bottleneck.find(profile, device if is_own else None))


def with_samples(profile: Profile) -> Profile:
    how = next(iter(profile.tables.rows(SAMPLING)), None)
    moved = Relocation(profile.sources, profile.tables.rows(SAMPLED_SOURCES))
    code = {row["address"]: Sampled(**moved.row(row)) for row in profile.tables.rows(MACHINE_CODE)}
    total = 0
    for row in profile.tables.rows(SAMPLES):
        total += row["count"]
        if row["address"] in code:
            code[row["address"]].own[row["reason"]] += row["count"]
    if how is None or total <= 0:
        return profile
    ordered = [code[address] for address in sorted(code)]
    origin = "hardware" if how["method"] == "pc-sampling" else "replay"
    if origin == "hardware":
        stalls.charge(ordered)
    else:
        vector = cpu_code.vector_instructions(profile, how["instruction_set"])
        for one in ordered:
            one.charged, one.is_vector = one.own, vector.get(one.address)
    by_line: defaultdict[tuple[str, int], list[Sampled]] = defaultdict(list)
    for one in ordered:
        if one.file and one.line:
            by_line[one.file, one.line].append(one)
    lines = [
        LineTime(
            *where, _charged(same) / total, _stalls(same), _own(same) / total, _vector_fraction(same), origin
        )
        for where, same in by_line.items()
    ]
    sampling = Sampling(
        method=how["method"],
        instruction_set=how["instruction_set"],
        samples=total,
        launches=how["launches"],
        kernel_fraction=_own(ordered) / total,
        located_fraction=sum(line.fraction for line in lines),
        stalls=_stalls(ordered),
        vector_fraction=_vector_fraction(ordered),
        why_no_lines=how["why_no_lines"],
        origin=origin,
        cpu_ns=how["cpu_ns"],
    )
    return replace(
        profile,
        sampling=sampling,
        time_by_line=tuple(sorted(lines, key=lambda line: -line.fraction)),
        time_by_loop=cpu_code.time_by_loop(profile, moved, vector, total) if origin == "replay" else (),
        machine_code=tuple(
            Instruction(one.address, one.text, one.file, one.line, _charged([one]) / total, _stalls([one]))
            for one in ordered
        ),
        sources=moved.sources,
    )


def _own(code: Iterable[Sampled]) -> int:
    return sum(one.own.total() for one in code)


def _charged(code: Iterable[Sampled]) -> int:
    return sum(one.charged.total() for one in code)


def _stalls(code: Iterable[Sampled]) -> dict[str, float]:
    counts: Counter[str | None] = Counter()
    for one in code:
        counts.update(one.charged)
    return {reason: count / counts.total() for reason, count in counts.most_common() if reason and count > 0}


def _vector_fraction(code: Iterable[Sampled]) -> float | None:
    known = [one for one in code if one.is_vector is not None]
    return _own(one for one in known if one.is_vector) / _own(known) if _own(known) else None
