"""A PTX module as functions and statements, which can be edited and written out again."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from pyanalysis.instrument.frontend.preprocess import unescape
from pyanalysis.worker.errors import ReplayFailed

_COMMENT_OR_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"((?:\\.|[^"\\])*)"', re.MULTILINE)
_HEADER = re.compile(
    r"^(?P<opening>[ \t]*(?:\.\w+\s+)*?\.(?P<kind>entry|func)\s*(?:\([^)]*\)\s*)?)(?P<name>[\w$]+)\s*"
    r"(?:\((?P<parameters>[^)]*)\))?(?P<directives>[^{;]*)\{",
    re.MULTILINE,
)
_STATEMENT = re.compile(
    r"\s*(?P<text>\.loc\s+(?P<file>\d+)\s+(?P<line>\d+)[^\n]*|[{}]|[\w$]+\s*:(?!:)"
    r"|(?:@(?P<guard>!?[%\w$]+)\s+)?(?P<opcode>[a-z][\w.:]*)?(?P<operands>[^;]*);)"
)
_NAME = re.compile(r"[\w$]+")


@dataclass(frozen=True)
class Statement:
    """An instruction, a directive, a label or a brace."""

    text: str
    opcode: str = ""
    """With its suffixes, as in `ld.global.f32`. It is empty for all but an instruction."""
    operands: str = ""
    guard: str | None = None
    """The predicate under which it runs, with `!` if that is negated."""
    file: str | None = None
    line: int | None = None

    @property
    def is_label(self) -> bool:
        return self.text.endswith(":")


@dataclass(frozen=True)
class Function:
    opening: str
    """All that comes before its name."""
    name: str
    is_kernel: bool
    parameters: tuple[str, ...]
    directives: str
    body: tuple[Statement, ...]

    @property
    def parameter_names(self) -> list[str]:
        return [one.partition("[")[0].split()[-1] for one in self.parameters]

    def with_body(self, body: Iterable[Statement | str]) -> Self:
        return replace(
            self, body=tuple(one if isinstance(one, Statement) else Statement(one) for one in body)
        )

    def __str__(self) -> str:
        lines = "\n".join(one.text for one in self.body)
        return f"{self.opening}{self.name}({', '.join(self.parameters)}){self.directives}{{\n{lines}\n}}"


@dataclass(frozen=True)
class Module:
    parts: tuple[Function | str, ...]
    """Its functions, and the text between them."""

    @classmethod
    def parse(cls, ptx: str, file_name: Callable[[str], str] = str) -> Self:
        """`file_name` gives the name for each path that the line tables have."""
        ptx = _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0][0] == '"' else " ", ptx.rstrip("\0"))
        files = {number: file_name(_unescaped(path)) for number, path in _FILE.findall(ptx)}
        parts: list[Function | str] = []
        position = 0
        while header := _HEADER.search(ptx, position):
            parts.append(ptx[position : header.start()])
            body, position = _body(ptx, header.end(), files)
            parameters = tuple(filter(None, map(str.strip, (header["parameters"] or "").split(","))))
            is_kernel = header["kind"] == "entry"
            parts.append(
                Function(header["opening"], header["name"], is_kernel, parameters, header["directives"], body)
            )
        return cls((*parts, ptx[position:]))

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    @property
    def functions(self) -> list[Function]:
        return [part for part in self.parts if isinstance(part, Function)]

    @property
    def declarations(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def target(self) -> str | None:
        """Such as `sm_90`."""
        found = re.search(r"\.target\s+(sm_\d+)", self.declarations)
        return found[1] if found else None

    def kernel(self, name: str) -> Function:
        for function in self.functions:
            if function.is_kernel and function.name == name:
                return function
        raise ReplayFailed(f"the driver's PTX has no kernel {name}")

    def reached_from(self, kernel: str) -> list[Function]:
        """The kernel, and then each function that it may call."""
        others = {function.name: function for function in self.functions if not function.is_kernel}
        reached = [self.kernel(kernel)]
        for function in reached:
            names = (name for one in function.body for name in _NAME.findall(one.operands)) if others else ()
            reached += [others.pop(name) for name in names if name in others]
        return reached

    def edited(self, functions: Iterable[Function], added: str) -> Self:
        """With `functions` in place of their namesakes, `added` before them, and no other code.

        The other kernels stay, empty: a `__constant` parameter in any of them changes how all are assembled.
        """
        by_name = {function.name: function for function in functions}

        def parts() -> Iterator[Function | str]:
            for part in self.parts:
                if isinstance(part, str):
                    yield re.sub(r"\.address_size\s+\d+", lambda found: f"{found[0]}\n{added}", part)
                elif part.name in by_name:
                    yield by_name[part.name]
                else:
                    yield part.with_body(["ret;"])

        return type(self)(tuple(parts()))


def without_contraction(ptx: str) -> str:
    """The assembler may fuse a multiplication with an addition, unless they name their rounding."""
    return re.sub(r"\b(mul|add|sub)(?=(?:\.ftz)?(?:\.sat)?\.f(?:16|32|64))", r"\1.rn", ptx)


def renamed_files(ptx: str, new_path: Callable[[str], str]) -> str:
    """Each new path must be plain ASCII: the assembler refuses other bytes, and garbles their escapes."""
    return _FILE.sub(lambda found: f'\n.file {found[1]} "{new_path(_unescaped(found[2]))}"', ptx)


def _unescaped(path: str) -> str:
    return unescape(path.encode())


def _body(ptx: str, position: int, files: dict[str, str]) -> tuple[tuple[Statement, ...], int]:
    """The statements up to the closing brace, and the position after it."""
    body: list[Statement] = []
    depth = 0
    place: tuple[str | None, int | None] = None, None
    while found := _STATEMENT.match(ptx, position):
        position, text = found.end(), found["text"]
        if (depth := depth + (text == "{") - (text == "}")) < 0:
            return tuple(body), position
        # Code that the compiler merged from several lines has line 0, and goes with what precedes it.
        if found["line"] and int(found["line"]):
            place = files.get(found["file"]), int(found["line"])
        opcode = found["opcode"] or ""
        body.append(
            Statement(text, opcode, found["operands"].strip() if opcode else "", found["guard"], *place)
        )
    raise ReplayFailed("the driver's PTX ends inside a function")
