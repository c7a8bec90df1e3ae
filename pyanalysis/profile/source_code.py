"""A kernel's text as rules may search it: without comments or strings, and with what its macros hold."""

import re
from collections.abc import Iterator
from functools import lru_cache

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_lines import is_unnamed

MATH_CALL = re.compile(
    r"\b(?:native_|half_)?(a?(?:sin|cos|tan)(?:h|pi)?|atan2|sincos|exp(?:2|10|m1)?|log(?:2|10|1p)?|r?sqrt|cbrt"
    r"|erfc?|[lt]gamma|hypot|fmod|remainder|rootn|length|distance|normalize|pow)(?:(?<=pow)[nr])?\s*\("
)
"""A call of a built-in function that is slow, and that OpenCL lets a driver approximate."""
NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\r?\n|.)*)", re.MULTILINE)
_WORD = re.compile(r"\w+")


@lru_cache(maxsize=32)
def _parsed(text: str) -> tuple[list[str], list[tuple[str, str]]]:
    """A file's lines of code, and the name and the rest of each of its macros."""
    code = NOT_CODE.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
    return code.split("\n"), _DEFINE.findall(code)


def _lines(profile: Profile, file: str) -> list[str]:
    return _parsed("\n".join(profile.sources.get(file, ())))[0]


def code_on(profile: Profile, where: tuple[str, int]) -> str:
    file, line = where
    return "".join(_lines(profile, file)[line - 1 : line])


def code_of_kernel(profile: Profile) -> str:
    """The kernel, the functions that it reaches, and the macros that they use.

    Of a source that was pieced together, a user's file may hold only a function's start. All of it is taken.
    """
    lines = [
        line
        for one in profile.functions
        for line in _lines(profile, one.file)[one.first_line - 1 : one.last_line]
    ]
    for file in sorted(profile.sources.keys() - {one.file for one in profile.functions}):
        lines += _lines(profile, file) if is_unnamed(file) else []
    return with_macros(profile, "\n".join(lines))


def with_macros(profile: Profile, code: str) -> str:
    """The code, and after it every definition of the macros that it uses, directly or through others."""
    unused = [one for lines in profile.sources.values() for one in _parsed("\n".join(lines))[1]]
    added = code
    while added:
        words = set(_WORD.findall(added))
        added = "".join(f"\n{body};" for name, body in unused if name in words)
        unused, code = [one for one in unused if one[0] not in words], code + added
    return code


def last_arguments(code: str, functions: str) -> Iterator[str]:
    """The last argument of each call of a function whose name matches `functions`.

    Empty if the call goes on past the code.
    """
    for call in re.finditer(rf"\b(?:{functions})\s*\(", code):
        depth, start, last = 0, call.end(), ""
        for at in range(call.end(), len(code)):
            depth += (code[at] == "(") - (code[at] == ")")
            if depth < 0:
                last = code[start:at].strip()
                break
            if (depth, code[at]) == (0, ","):
                start = at + 1
        yield last
