"""The macros of a unit: their values, who uses them, and giving them others."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyanalysis.instrument.frontend.syntax import Kind, Node
from pyanalysis.rebuild.splices import Splice
from pyanalysis.transform.kernel import KernelSource
from pyanalysis.transform.written import Span, WrittenUnit


@dataclass(frozen=True)
class Macro:
    name: str
    values: tuple[Span, ...]
    """Where the program's own text gives it a value. With none, it comes from a `-D`."""

    def set_to(self, value: str) -> tuple[tuple[Splice, ...], str]:
        """The splices and the option that give it this value."""
        splices = tuple(
            span.replaced((value if span.text else f" {value}").encode())
            for span in self.values
            if span.text != value.encode()
        )
        return splices, "" if self.values else f"-D{self.name}={value}"


def _definitions(unit: WrittenUnit) -> list[Node]:
    return [node for node in unit.top_level if node.kind == Kind.MACRO_DEFINITION]


def values_of(unit: WrittenUnit, name: str) -> Iterator[Span]:
    for node in _definitions(unit):
        if node.name == name and (tokens := unit.tokens(node)):
            own = tokens[0].span
            empty = Span(own.unit, own.file, own.end, own.end, own.content)
            yield tokens[1].span.through(tokens[-1].span) if tokens[1:] else empty


def _words(definition: Node) -> list[str]:
    return [token.spelling for token in definition.cursor.get_tokens()][1:]


def whole_number(use: Node) -> int | None:
    """The value of a used macro that is just a number, in parentheses or not."""
    words = [word for word in _words(use.referenced) if word not in "()"] if use.referenced else []
    return int(words[0].rstrip("uU")) if len(words) == 1 and words[0].rstrip("uU").isdecimal() else None


def uses_in(unit: WrittenUnit, node: Node) -> list[Node]:
    return [use for use in unit.top_level if use.kind == Kind.MACRO_INSTANTIATION and _is_inside(use, node)]


def _is_inside(inner: Node, outer: Node) -> bool:
    inner_file, outer_file = (node.cursor.extent.start.file for node in (inner, outer))
    return bool(outer_file and inner_file.name == outer_file.name and outer.start <= inner.start < outer.end)


def is_shared(kernel: KernelSource, macro: Macro) -> bool:
    """Whether editing its definition could change more than the kernel's own functions."""
    home = kernel.unit.span(kernel.entry)
    if not macro.values or home is None or any(one.file != home.file for one in macro.values):
        return bool(macro.values)
    # The host may put one file before the sources of several programs.
    if any(one.line.strip() in kernel.recorded.foreign_definitions for one in macro.values):
        return True
    bodies = [(node.name, set(_words(node))) for node in _definitions(kernel.unit)]
    depending = {macro.name}
    while more := {other for other, words in bodies if words & depending} - depending:
        depending |= more
    uses = (
        use for use in kernel.unit.top_level if use.kind == Kind.MACRO_INSTANTIATION and use.name in depending
    )
    declarations = [
        node
        for node in kernel.unit.top_level
        if node.kind.is_declaration() and node not in kernel.own_functions
    ]
    # An `#if` between the declarations may choose what any of them says.
    has_others = any(
        node.kind == Kind.FUNCTION_DECL and node not in kernel.functions for node in declarations
    )
    return any(
        any(_is_inside(use, other) for other in declarations)
        or (has_others and not any(_is_inside(use, own) for own in kernel.own_functions))
        for use in uses
    )
