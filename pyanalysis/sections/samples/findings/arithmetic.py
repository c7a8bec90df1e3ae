"""Findings about arithmetic that costs more than it needs to."""

import re
from collections.abc import Iterator

from pyanalysis.profile.finding import DIVISION, POW, Finding
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_lines import code_of_kernel, code_on
from pyanalysis.profile.time_spent import Where, cpu_samples
from pyanalysis.sections.samples.findings.lines import (
    arithmetic_by_line,
    cpu_time_by_line,
    instructions_by_line,
    is_only_counted,
    on_lines,
    only,
)

_NAMES_DOUBLE = re.compile(r"(typedef|#\s*define)\b.*double")
_WHOLE_POWER = re.compile(r"\bpow[nr]?\s*\(.*,\s*(\(\w+\)\s*)?[2-8](\.0*)?f?\s*\)")
_OF_POW = r"(call|bl) |v?div[sp]|fdiv|(@\S+ +)?(MUFU|CALL)"
"""A `pow` that the compiler has turned into products has none of these."""
_CPU_DIVISION = re.compile(r"[isu]?div ")
_NVIDIA_DIVISION = r"(@\S+ +)?I2F\S*\.RP"
"""NVIDIA divides integers through a reciprocal, which begins with this conversion that rounds up."""
_HALF_ACCESS = r"v(?:load|store)a?_half"
_HALF_MACRO = re.compile(rf"#\s*define\s+(\w+)\b.*\b{_HALF_ACCESS}")
_HALF_CALL = re.compile(r"(call|bl) \w*(_half|2half|half2)")
_HALF_INSTRUCTION = r"vcvtp[hs]2p[hs]|fcvt"


def _lines_with(profile: Profile, instruction: str) -> set[Where]:
    pattern = re.compile(instruction)
    return {
        (one.file, one.line)
        for one in profile.machine_code
        if one.file and one.line and pattern.match(one.text or "")
    }


def double_precision(profile: Profile) -> Iterator[Finding]:
    doubles = {(one.file, one.line) for one in profile.arithmetic if one.precision == "double"}
    if doubles and not _means_doubles(profile, doubles):
        is_counted = is_only_counted(profile)
        shares = instructions_by_line(profile, "double") if is_counted else arithmetic_by_line(profile)
        yield from on_lines(
            profile,
            "double-precision",
            only(shares, sorted(doubles)),
            "It declares no `double`, but literals without an `f` make it compute in double precision",
            "Write 0.5f for 0.5 and M_PI_F for M_PI. It may round differently.",
            # No device does doubles at more than half its rate for floats.
            removable=1 / 2,
        )


def _means_doubles(profile: Profile, doubles: set[Where]) -> bool:
    """A build option can make a type `double`, which then shows in the width of its accesses."""
    return (
        "double" in code_of_kernel(profile)
        or any("double" in code_on(profile, where) for where in doubles)
        or any(_NAMES_DOUBLE.search(line) for lines in profile.sources.values() for line in lines)
        or any(one.width_bytes == 8 for one in profile.lines)
    )


def costly_operation(profile: Profile) -> Iterator[Finding]:
    """Only those with a cure that is sure to be cheaper. Whether `native_sin` is, only `tune` can tell."""
    arithmetic = arithmetic_by_line(profile)
    if not arithmetic:
        return
    powers = (at for at in sorted(_lines_with(profile, _OF_POW)) if _WHOLE_POWER.search(code_on(profile, at)))
    yield from on_lines(
        profile,
        "costly-operation",
        only(arithmetic, powers),
        "`pow` with a small whole exponent goes through a logarithm and an exponential",
        "Multiply instead. It may round differently.",
        advice=POW,
    )
    yield from on_lines(
        profile,
        "costly-operation",
        cpu_time_by_line(profile, lambda one: _CPU_DIVISION.match(one.text or ""))
        or only(arithmetic, sorted(_lines_with(profile, _NVIDIA_DIVISION))),
        "It divides integers by a value that the compiler does not know",
        "Make the divisor a constant with -D, mask or shift if it is a power of two, or divide once "
        "and then step.",
        advice=DIVISION,
    )
    if cpu_samples(profile):
        in_hardware = _lines_with(profile, _HALF_INSTRUCTION)
        macros = _HALF_MACRO.findall("\n".join(line for lines in profile.sources.values() for line in lines))
        access = re.compile("|".join([rf"\b{_HALF_ACCESS}", *(rf"\b{name}\b" for name in macros)]))
        inlined = (at for at in arithmetic if at not in in_hardware and access.search(code_on(profile, at)))
        yield from on_lines(
            profile,
            "costly-operation",
            cpu_time_by_line(profile, lambda one: _HALF_CALL.match(one.text or ""))
            | only(arithmetic, inlined),
            "This driver converts between `half` and `float` in software",
            "Keep the data as `float` on this device, if there is room.",
            advice="half",
        )
