"""Findings about arithmetic that costs more than it needs to."""

import re
from collections.abc import Iterable, Iterator, Mapping

from pyanalysis.profile.finding import DIVISION, POW, Finding
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_code import MATH_CALL, code_of_kernel, code_on, last_arguments, with_macros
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
_DOUBLE = re.compile(r"double\d*\b")
_DOUBLE_LITERAL = re.compile(
    r"(?<![\w.])((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)(?![\w.])|\bM_\w+\b(?<!_[FH])"
)
_WHOLE_EXPONENT = re.compile(r"(\(\w+\)\s*)?[2-8](\.0*)?[fF]?")
_POW_CALL = re.compile(r"(call|bl) \w*pow")
_OF_POW = r"(call|bl) |(@\S+ +)?MUFU\.(EX2|LG2)"
"""A `pow` that the compiler has turned into products has none of these, or of the next."""
_OF_POW_OR_DIVISION = rf"{_OF_POW}|v?div[sp]|fdiv|(@\S+ +)?(MUFU|CALL)"
_DIVISOR = re.compile(r"[/%]=?\s*(\w*)")
_CPU_DIVISION = re.compile(r"[isu]?div ")
_NVIDIA_DIVISION = r"(@\S+ +)?I2F\S*\.RP"
"""NVIDIA divides integers through a reciprocal, which begins with this conversion that rounds up."""
_HALF_ACCESS = re.compile(r"\bv(load|store)a?_half")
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
    if doubles and _is_by_accident(profile, doubles):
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


def _is_by_accident(profile: Profile, doubles: set[Where]) -> bool:
    """A header that is not at hand can make a type `double`, which may show in the width of its accesses."""
    code = with_macros(profile, "\n".join([profile.build_options, *(code_on(profile, at) for at in doubles)]))
    return bool(_DOUBLE_LITERAL.search(code)) and not (
        _DOUBLE.search(f"{code} {code_of_kernel(profile)}")
        or any(_NAMES_DOUBLE.search(line) for lines in profile.sources.values() for line in lines)
        or any(one.width_bytes == 8 for one in profile.lines)
    )


def costly_operation(profile: Profile) -> Iterator[Finding]:
    """Only those with a cure that is sure to be cheaper. Whether `native_sin` is, only `tune` can tell."""
    arithmetic = arithmetic_by_line(profile)
    if not arithmetic:
        return
    yield from on_lines(
        profile,
        "costly-operation",
        _whole_powers(profile, arithmetic),
        "`pow` with a small whole exponent goes through a logarithm and an exponential",
        "Multiply instead. It may round differently.",
        advice=POW,
    )
    divisions = cpu_time_by_line(profile, lambda one: _CPU_DIVISION.match(one.text or "")) or only(
        arithmetic, _alone(profile, _lines_with(profile, _NVIDIA_DIVISION))
    )
    yield from on_lines(
        profile,
        "costly-operation",
        only(divisions, (at for at in divisions if not _divisors_change(profile, at))),
        "It divides integers by a value that the compiler does not know",
        "Make the divisor a constant with -D, mask or shift if it is a power of two, or divide once "
        "and then step.",
        advice=DIVISION,
    )
    if cpu_samples(profile):
        in_software = arithmetic.keys() - _lines_with(profile, _HALF_INSTRUCTION)
        inlined = (at for at in in_software if _HALF_ACCESS.search(_expanded(profile, at)))
        yield from on_lines(
            profile,
            "costly-operation",
            cpu_time_by_line(profile, lambda one: _HALF_CALL.match(one.text or ""))
            | only(arithmetic, _alone(profile, inlined)),
            "This driver converts between `half` and `float` in software",
            "Keep the data as `float` on this device, if there is room.",
            advice="half",
        )


def _expanded(profile: Profile, where: Where) -> str:
    return with_macros(profile, code_on(profile, where))


def _alone(profile: Profile, lines: Iterable[Where], *own_functions: str) -> list[Where]:
    """The lines that call no other slow function, so that their time can be put down to one operation."""
    return sorted(at for at in lines if set(MATH_CALL.findall(_expanded(profile, at))) <= set(own_functions))


def _whole_powers(profile: Profile, arithmetic: Mapping[Where, float]) -> dict[Where, float]:
    """The time in `pow`, on the lines where all its exponents are small and whole."""
    whole = [
        at
        for at in arithmetic
        if (exponents := list(last_arguments(_expanded(profile, at), "pow[nr]?")))
        and all(map(_WHOLE_EXPONENT.fullmatch, exponents))
    ]
    sure, likely = _lines_with(profile, _OF_POW), _lines_with(profile, _OF_POW_OR_DIVISION)
    kept = (at for at in whole if at in (sure if "/" in _expanded(profile, at) else likely))
    calls = cpu_time_by_line(profile, lambda one: _POW_CALL.match(one.text or ""))
    return only(calls, whole) | only(arithmetic, _alone(profile, kept, "pow"))


def _divisors_change(profile: Profile, where: Where) -> bool:
    """Whether each is a variable that the kernel sets more than once, as in Euclid's algorithm."""
    names, code = _DIVISOR.findall(code_on(profile, where)), code_of_kernel(profile)
    return bool(names) and all(
        name and re.findall(rf"\b{name}\s*(?:(?:[-+*/%]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--){name}\b", code)[1:]
        for name in names
    )
