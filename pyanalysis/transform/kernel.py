"""A kernel as the experiments see it: the functions that it reaches, what they call, and how it was run."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.syntax import Kind, Node, Space, errors_of
from pyanalysis.transform.change import Recorded, Target
from pyanalysis.transform.written import WrittenUnit

_SYNCHRONISING = re.compile(
    r".*(barrier|fence).*|atom(ic)?_.*|async_.*|wait_group_events|.*(sub|work)_group_.*|.*_pipe.*|enqueue_.*|__(?!builtin_(expect|assume|astype)).*"
)
_OF_GROUPS = re.compile(
    r".*(group|barrier|local|sub_?group|shuffle|_pipe).*|enqueue_.*|__(?!builtin_(expect|assume|astype)).*"
)
"""Built-in functions whose answer depends on the work-groups. A vendor's own may do anything."""


class KernelSource:
    def __init__(
        self, unit: WrittenUnit, name: str, recorded: Recorded, target: Target, is_linked: bool
    ) -> None:
        """Raises `RewriteError` unless the unit defines the kernel, and all that it reaches can be parsed."""
        self.unit, self.recorded, self.target, self._is_linked = unit, recorded, target, is_linked
        self._parents: dict[int, Node] = {}
        self._definitions = {
            node.symbol: node
            for node in unit.top_level
            if node.kind == Kind.FUNCTION_DECL and node.cursor.is_definition()
        }
        self._nodes: dict[str, list[Node]] = {}
        named = [node for node in self._definitions.values() if node.name == name]
        if not named:
            raise RewriteError(f"its source, once preprocessed, defines no kernel {name}")
        self.entry = named[0]
        self.functions = self._reached_from([self.entry])
        """The kernel first."""
        self._refuse_errors()

    def _refuse_errors(self) -> None:
        others = [node for node in self._definitions.values() if node not in self.functions]
        for error in errors_of(self.unit.tree):
            file, offset = error.location.file, error.location.offset
            if not any(
                file and node.cursor.location.file.name == file.name and node.start <= offset < node.end
                for node in others
            ):
                raise RewriteError(f"libclang cannot parse it: {error.spelling}")

    def _reached_from(self, roots: Iterable[Node]) -> list[Node]:
        found = {node.symbol: node for node in roots}
        pending = list(found.values())
        while pending:
            for node in self.nodes(pending.pop()):
                if (callee := self.definition_called(node)) and callee.symbol not in found:
                    found[callee.symbol] = callee
                    pending.append(callee)
        return list(found.values())

    def nodes(self, function: Node) -> list[Node]:
        """All that a function consists of, in the order of its text."""
        if function.symbol not in self._nodes:
            self._nodes[function.symbol] = list(below(function))
            self._parents |= {
                id(child): node for node in self._nodes[function.symbol] for child in node.children
            }
        return self._nodes[function.symbol]

    def parent(self, node: Node) -> Node:
        """The parent of a node inside a function."""
        return self._parents[id(node)]

    def user(self, node: Node) -> tuple[Node, Node]:
        """What uses an expression, past parentheses and implicit conversions, and its child that does so."""
        while (parent := self.parent(node)).kind == Kind.PAREN_EXPR or parent.is_implicit:
            node = parent
        return parent, node

    def uses(self, function: Node, declaration: Node) -> list[Node]:
        return [node for node in self.nodes(function) if names(node, declaration)]

    def definition_called(self, node: Node) -> Node | None:
        callee = node.referenced if node.kind == Kind.CALL_EXPR else None
        return self._definitions.get(callee.symbol) if callee else None

    def builtin_called(self, node: Node) -> str | None:
        callee = node.referenced if node.kind == Kind.CALL_EXPR else None
        return callee.name if callee and self.unit.is_builtin(callee) else None

    @cached_property
    def own_functions(self) -> list[Node]:
        """The functions that may be edited, because no other kernel would change.

        Nothing else calls them. They are in the kernel's own file, since other programs may include the
        rest. And their names are written out: where a macro gives the name, one text can make many.
        """
        foreign = (node for node in self._definitions.values() if node not in self.functions)
        shared = self._reached_from(foreign)
        places = Counter(map(self.unit.name_span, self._definitions.values()))
        home = self.unit.name_span(self.entry)
        return [
            node
            for node in self.functions
            if node not in shared and (node is self.entry or node.is_static or not self._is_linked)
            if home and (name := self.unit.name_span(node)) and name.file == home.file and places[name] == 1
        ]

    @property
    def is_editable(self) -> bool:
        return self.entry in self.own_functions

    @cached_property
    def all_nodes(self) -> list[Node]:
        return [node for function in self.functions for node in self.nodes(function)]

    @cached_property
    def own_nodes(self) -> list[Node]:
        return [node for function in self.own_functions for node in self.nodes(function)]

    def calls_of(self, *builtins: str) -> list[Node]:
        return [node for node in self.all_nodes if self.builtin_called(node) in builtins]

    @cached_property
    def builtins(self) -> set[str]:
        return set(filter(None, map(self.builtin_called, self.all_nodes)))

    @cached_property
    def is_opaque(self) -> bool:
        """Whether it has assembly, or calls what this unit does not define."""
        return any(
            node.kind in (Kind.ASM_STMT, Kind.BLOCK_EXPR)
            or (
                node.kind == Kind.CALL_EXPR
                and not (self.builtin_called(node) or self.definition_called(node))
            )
            for node in self.all_nodes
        )

    @cached_property
    def variables(self) -> list[Node]:
        return [node for node in self.all_nodes if node.kind in (Kind.VAR_DECL, Kind.PARM_DECL)]

    @cached_property
    def synchronises(self) -> bool:
        """Whether a work-item may be meant to see what another writes."""
        casts = (node for node in self.all_nodes if node.kind == Kind.CSTYLE_CAST_EXPR)
        return (
            self.is_opaque
            or any(node.kind == Kind.MEMBER_REF_EXPR and node.type.is_volatile for node in self.all_nodes)
            or any(map(_SYNCHRONISING.fullmatch, self.builtins | self._conditional_calls))
            or any(
                node.type.is_pointer and node.type.pointee.is_volatile for node in (*self.variables, *casts)
            )
        )

    @cached_property
    def local_variables(self) -> list[Node]:
        """Its `__local` arrays and scalars, and the pointers to such."""
        return [
            node
            for node in self.variables
            if Space.LOCAL in (node.type.space, node.type.is_pointer and node.type.pointee.space)
        ]

    @cached_property
    def ignores_groups(self) -> bool:
        """Whether no work-item can tell how the range is cut into work-groups."""
        return not (self.is_opaque or self.local_variables or any(map(_OF_GROUPS.fullmatch, self.builtins)))

    @cached_property
    def has_unshared_buffers(self) -> bool:
        """Whether it reaches each buffer only through that argument.

        A pointer that comes from memory, as in a linked list in SVM, may lead into any of them.
        """
        return self.recorded.arguments.is_disjoint and not any(map(_is_foreign_pointer, self.all_nodes))

    def conditional_words(self, node: Node) -> list[str]:
        """What stands in its `#if` blocks. Other builds of the patched text may take other branches."""
        found, depth = [], 0
        for word, following in pairwise([one.word for one in self.unit.tokens(node)]):
            if word == "#":
                depth += following.startswith("if") - (following == "endif")
            # A block may begin before the node does.
            if depth or (word == "#" and following != "pragma"):
                found.append(following)
        return found

    @cached_property
    def _conditional_calls(self) -> set[str]:
        pairs = (pair for function in self.functions for pair in pairwise(self.conditional_words(function)))
        return {word for word, following in pairs if following == "(" and not word.startswith("__")}

    def has_one_local_size(self) -> bool:
        sizes = {one.local_size for one in self.recorded.geometries}
        return sizes == {self.target.local_size} and self.recorded.arguments.gap is None


def _is_foreign_pointer(node: Node) -> bool:
    if not (node.kind.is_expression() and node.type.is_pointer):
        return False
    if node.kind == Kind.CSTYLE_CAST_EXPR:
        source = node.children[-1]
        return not (source.type.is_pointer or source.type.is_array or source.is_literal)
    if node.kind == Kind.DECL_REF_EXPR:
        named = node.referenced
        return bool(
            named and named.kind == Kind.VAR_DECL and named.type.space in (Space.GLOBAL, Space.CONSTANT)
        )
    return node.kind in (Kind.MEMBER_REF_EXPR, Kind.ARRAY_SUBSCRIPT_EXPR) or (
        node.kind == Kind.UNARY_OPERATOR and node.operator == "*"
    )


def below(root: Node) -> Iterator[Node]:
    """A node and all inside it. Generated kernels nest too deeply for recursion."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def names(node: Node, declaration: Node) -> bool:
    referenced = node.referenced if node.kind == Kind.DECL_REF_EXPR else None
    return referenced is not None and bool(referenced.cursor == declaration.cursor)


def arguments_of(call: Node) -> Sequence[Node]:
    return call.children[1:]
