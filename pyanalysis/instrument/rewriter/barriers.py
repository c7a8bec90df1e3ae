"""Takes barriers out from under their guards, since PoCL miscompiles a barrier that a path can go around.

PoCL runs a work-group as loops over its work-items, from one barrier to the next. Where a path that has
passed a barrier meets one that has not, it copies the rest of the kernel, once for each edge
(BarrierTailReplication.cc), and sends all work-items to the copy that the first one reaches
(WorkitemLoops.cc). So in

    if (n > 0) { barrier(...); if (t < 32) o[t] = 0; }

every work-item stores, once the optimiser has merged the ends of the two `if`s. A plain kernel often escapes,
since PoCL parts them again where the function ends. One that goes on to add up its counters does not.

Here every work-item passes every barrier, in the order of the text. One that the source sends elsewhere notes
its destination in `skip`, and does nothing but wait at barriers until it gets there:

    if (!(n > 0)) skip = 1;
    barrier(...);
    if (skip) goto next;  if (t < 32) o[t] = 0;  next:;
    if (skip == 1) skip = 0;

A loop that holds a barrier ends once the whole group is skipping.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from pyanalysis.instrument.frontend.syntax import LOOPS, Kind, Node
from pyanalysis.instrument.rewriter.probes import CONTEXT, PATH, SKIP, Recorder
from pyanalysis.instrument.rewriter.statements import for_header

_LABELS = (Kind.CASE_STMT, Kind.DEFAULT_STMT, Kind.LABEL_STMT)
_ENDING_IN_A_STATEMENT = (*_LABELS, Kind.IF_STMT, Kind.FOR_STMT, Kind.WHILE_STMT, Kind.SWITCH_STMT)


def calls_in(body: Node) -> Iterator[Node]:
    pending = [body]
    while pending:
        node = pending.pop()
        pending += _evaluated(node)
        if node.kind == Kind.CALL_EXPR:
            yield node


def _evaluated(node: Node) -> Sequence[Node]:
    """Its children that run, in the order in which clang runs them."""
    if node.kind in (Kind.CXX_UNARY_EXPR, Kind.BLOCK_EXPR):
        return []
    if node.kind.is_declaration():
        return node.children[-1:] if node.kind == Kind.VAR_DECL and node.initializer else []
    if node.kind in (Kind.CSTYLE_CAST_EXPR, Kind.COMPOUND_LITERAL_EXPR):
        return node.children[-1:]
    assigns = node.kind == Kind.BINARY_OPERATOR and node.operator == "="
    return node.children[::-1] if assigns or node.kind == Kind.COMPOUND_ASSIGNMENT_OPERATOR else node.children


def _arrive(destination: int) -> str:
    return f" if ({SKIP} == {destination}) {SKIP} = 0; "


def _skip(destination: int, label: str) -> str:
    return f"{SKIP} = {destination}; goto {label};"


def _change_arms(otherwise: int, end: int) -> str:
    return f" if (!{SKIP}) {SKIP} = {end}; {_arrive(otherwise)}"


@dataclass(frozen=True)
class _Around:
    """The statements with barriers that lie around a point."""

    breaking: int = 0
    continuing: int = 0
    """The destinations of these jumps, or 0 for one that goes around no barrier."""
    cases: list[tuple[Node, int]] = field(default_factory=list)
    """The labels so far of the nearest switch, each with the destination that stands for it."""


class Unguarder:
    """Rewrites one function. Its edits go around those that count, so it comes after them."""

    def __init__(self, recorder: Recorder, waiting_calls: Sequence[Node]) -> None:
        self._recorder = recorder
        self._edits = recorder.edits
        self._waiting_calls = waiting_calls
        self._offsets = sorted(call.end - 1 for call in waiting_calls)
        self._returning = recorder.plan.serial()
        self._result = ""
        self._gotos: list[tuple[Node, str]] = []
        self._labels: dict[str, tuple[int, int]] = {}
        """The offset and the destination of each label that a skipping work-item comes by."""

    def rewrite(self, function: Node, body: Node) -> None:
        if function.returns_value:
            arguments = ", ".join([*(one.name for one in function.parameters), CONTEXT, PATH])
            name = self._name()
            self._recorder.declarations.append(f"__clprof_zeroed({name}, {function.name}({arguments}));")
            self._result = f"{name}.value"
        self._sequence(body.children, _Around())
        for goto, label in self._gotos:
            offset, destination = self._labels.get(goto.children[0].name, (0, 0))
            if offset > goto.start:
                self._edits.replace(goto.span, f"do {{ {_skip(destination, label)} }} while (0)")
        ending = f"return {self._result};" if self._result else ""
        self._edits.insert(body.end - 1, _arrive(self._returning) + ending)

    def _waits(self, node: Node) -> bool:
        return bisect_left(self._offsets, node.start) < bisect_left(self._offsets, node.end)

    def _sequence(self, statements: Sequence[Node], around: _Around) -> None:
        """Makes statements fit to be entered while skipping. They may become several, without braces."""
        for is_plain, run in groupby(statements, lambda one: not (self._waits(one) or one.kind in _LABELS)):
            if is_plain:
                self._simple(list(run), around)
            else:
                for statement in run:
                    self._statement(statement, around)

    def _simple(self, statements: Sequence[Node], around: _Around) -> None:
        label = self._name()
        guard = self._guard(statements[0], label, around)
        for statement in statements[1:]:
            self._redirect(statement, label, around)
        self._edits.wrap((statements[0].start, self._end(statements[-1])), guard, f" {label}:; ")

    def _statement(self, node: Node, around: _Around) -> None:
        if node.kind in _LABELS:
            self._label(node, around)
        elif node.is_attributed:
            self._edits.replace((node.start, node.children[-1].start), "")
            self._statement(node.children[-1], around)
        elif node.kind == Kind.COMPOUND_STMT:
            self._sequence(node.children, around)
        elif node.kind == Kind.IF_STMT:
            self._if(node, around)
        elif node.kind == Kind.SWITCH_STMT:
            self._switch(node, around)
        elif node.kind in LOOPS:
            self._loop(node, around)
        else:
            self._simple([node], around)

    def _label(self, node: Node, around: _Around) -> None:
        statement, destination = node.children[-1], self._recorder.plan.serial()
        if node.kind == Kind.LABEL_STMT:
            self._labels[node.name] = node.start, destination
            self._edits.insert(statement.start, _arrive(destination))
        else:
            around.cases.append((node, destination))
            self._edits.replace((node.start, statement.start), _arrive(destination))
        self._sequence([statement], around)

    def _if(self, node: Node, around: _Around) -> None:
        condition, first, *second = node.children
        tested, otherwise = self._name(), self._recorder.plan.serial()
        end = self._recorder.plan.serial() if second else otherwise
        guard = self._guard(condition, tested, around)
        self._edits.replace((condition.end, first.start), f") {{}} else {SKIP} = {otherwise}; {tested}:; ")
        self._sequence([first], around)
        if second:
            self._edits.replace((self._end(first), second[0].start), _change_arms(otherwise, end))
            self._sequence(second, around)
        self._edits.wrap((node.start, self._end(node)), guard, _arrive(end))

    def _switch(self, node: Node, around: _Around) -> None:
        """A new body only chooses a destination in the old one."""
        value, body = node.children
        chosen, inside = self._name(), _Around(self._recorder.plan.serial(), around.continuing)
        guard = self._guard(value, chosen, around)
        self._sequence([body], inside)
        cases = "".join(
            f"{self._edits.plain((case.start, case.children[-1].start))} {_skip(destination, chosen)} "
            for case, destination in inside.cases
        )
        self._edits.replace(
            (value.end, body.start), f") {{ {cases}}} {SKIP} = {inside.breaking}; {chosen}:; "
        )
        self._edits.wrap((node.start, self._end(node)), guard, _arrive(inside.breaking))

    def _loop(self, node: Node, around: _Around) -> None:
        """Its test only starts the skipping, so its one exit comes after all its barriers."""
        plan, tests_first = self._recorder.plan, node.kind != Kind.DO_STMT
        inside = replace(around, breaking=plan.serial(), continuing=plan.serial())
        body, tested = node.children[-1 if tests_first else 0], self._name()
        repeats = "1" if tests_first else "__clprof_any_runs"
        closing = f") {{}} else {SKIP} = {inside.breaking}; {tested}:; {repeats}; }})"
        if node.kind == Kind.FOR_STMT:
            self._for_header(node, tested, closing, around)
        else:
            condition = node.children[0 if tests_first else 1]
            self._edits.wrap(condition.span, f"({{ {self._guard(condition, tested, around)} if (", closing)
        self._sequence([body], inside)
        ending = _arrive(inside.continuing) + ("if (!__clprof_any_runs) break; " if tests_first else "")
        self._edits.wrap((body.start, self._end(body)), "{ ", f"{ending}}}")
        self._edits.wrap((node.start, self._end(node)), "{ ", f"{_arrive(inside.breaking)}}}")

    def _for_header(self, loop: Node, tested: str, closing: str, around: _Around) -> None:
        """The first part moves ahead of the loop, where a declaration can be skipped."""
        parts, (first, second) = for_header(self._recorder.source.tree, loop)
        started, advanced = self._name(), self._name()
        guards = [
            self._guard(parts.get(n), label, around) for n, label in enumerate((started, tested, advanced))
        ]
        self._edits.replace((loop.start, parts[0].start if 0 in parts else first), f"; {guards[0]}")
        self._edits.wrap((first, first + 1), "", f" {started}: for (; ({{ {guards[1]} if (")
        self._edits.wrap((second, second + 1), closing)
        if 2 in parts:
            self._edits.wrap(parts[2].span, f"({{ {guards[2]}", f"; {advanced}:; }})")

    def _guard(self, node: Node | None, label: str, around: _Around) -> str:
        """Text to put before the node. A skipping work-item then only waits in it, and goes to `label`."""
        if node is None or not self._waits(node):
            if node is not None:
                self._redirect(node, label, around)
            return f"if ({SKIP}) goto {label}; "
        self._expression(node, label, around)
        return ""

    def _redirect(self, node: Node, label: str, around: _Around) -> None:
        """Makes the jumps out of code without barriers start skipping instead."""
        if node.kind in LOOPS:
            around = _Around()
        elif node.kind == Kind.SWITCH_STMT:
            around = _Around(continuing=around.continuing)
        for child in _evaluated(node):
            self._redirect(child, label, around)
        if node.kind == Kind.RETURN_STMT:
            self._return(node, label)
        elif node.kind == Kind.GOTO_STMT:
            self._gotos.append((node, label))
        elif node.kind in (Kind.BREAK_STMT, Kind.CONTINUE_STMT):
            destination = around.breaking if node.kind == Kind.BREAK_STMT else around.continuing
            if destination:
                self._edits.replace(node.span, f"do {{ {_skip(destination, label)} }} while (0)")

    def _return(self, node: Node, label: str) -> None:
        keep = f"{self._result} = " if self._result and node.children else ""
        self._edits.replace((node.start, node.start + len("return")), f"do {{ {keep}")
        for value in node.children:
            self._edits.wrap(value.span, "(", ")")
        self._edits.wrap(node.span, "", f"; {_skip(self._returning, label)} }} while (0)")

    def _expression(self, node: Node, label: str, around: _Around) -> None:
        """C allows no jump into an expression, so what comes before its last barrier is made harmless."""
        children = _evaluated(node)
        is_logical = node.kind == Kind.BINARY_OPERATOR and node.operator in ("&&", "||")
        chooses = (is_logical or node.kind == Kind.CONDITIONAL_OPERATOR) and not children[0].type.is_vector
        if node in self._waiting_calls:
            self._call(node, label, around)
        elif node.kind == Kind.StmtExpr:
            self._statement_expression(children[0], label, around)
        elif chooses and not (is_logical and node.type.is_vector) and any(map(self._waits, children[1:])):
            self._choice(node, label, around)
        else:
            last = max(index for index, child in enumerate(children) if self._waits(child))
            for child in children[:last]:
                if child.bare.kind != Kind.DECL_REF_EXPR:
                    self._zero_if_skipping(child, around)
            self._expression(children[last], label, around)
            for child in children[last + 1 :]:
                self._redirect(child, label, around)
            if node.kind == Kind.RETURN_STMT:
                self._return(node, label)

    def _call(self, node: Node, label: str, around: _Around) -> None:
        for argument in node.children[1:]:
            self._zero_if_skipping(argument, around)
        name = "" if node.type.is_void else self._name()
        opening = f"({{ __auto_type {name} = " if name else "({ "
        self._edits.wrap(node.span, opening, f"; if ({SKIP}) goto {label}; {name}; }})", innermost=True)

    def _zero_if_skipping(self, node: Node, around: _Around) -> None:
        """An optimiser may drop a path on which it sees an undefined argument."""
        if not node.kind.is_expression() or node.kind == Kind.INIT_LIST_EXPR:
            for child in _evaluated(node):
                self._zero_if_skipping(child, around)
        elif not node.is_literal and not node.type.is_opaque:
            label = self._name()
            declaration, keep, value = self._temporary(node)
            opening = f"({{ {declaration} {self._guard(node, label, around)} {keep}("
            self._edits.wrap(node.span, opening, f"); {label}:; {value}; }})")

    def _statement_expression(self, block: Node, label: str, around: _Around) -> None:
        *earlier, last = block.children
        if last.kind.is_expression():
            self._sequence(earlier, around)
            self._edits.insert(last.start, self._guard(last, label, around))
        else:
            self._sequence(block.children, around)
            self._edits.insert(block.end - 1, self._guard(None, label, around))

    def _choice(self, node: Node, label: str, around: _Around) -> None:
        """`?:`, `&&` or `||`, as an `if`."""
        condition, first, *second = node.children
        tested, between, done = self._name(), self._name(), self._name()
        otherwise, end = self._recorder.plan.serial(), self._recorder.plan.serial()
        declaration, keep, value = self._temporary(node)
        is_or = not second and node.operator == "||"
        opening = f"({{ {declaration} {self._guard(condition, tested, around)} if ({'' if is_or else '!'}("
        first_arm = f"{self._guard(first, between, around)} {keep}{'' if second else '!!'}("
        self._edits.replace((condition.end, first.start), f")) {SKIP} = {otherwise}; {tested}:; {first_arm}")
        guard = self._guard(second[0] if second else None, done, around)
        second_arm = f"); {between}:; {_change_arms(otherwise, end)} {guard} {keep}("
        closing = f"); {done}:; {_arrive(end)} {self._guard(None, label, around)} {value}; }})"
        if second:
            self._edits.replace((first.end, second[0].start), second_arm)
        else:
            closing = f"{second_arm}{int(is_or)}{closing}"
        self._edits.wrap(node.span, opening, closing, innermost=True)

    def _temporary(self, node: Node) -> tuple[str, str, str]:
        """The text that declares a zero of the node's type, that assigns to it and that reads it."""
        if node.type.is_void:
            return "", "", ""
        name = self._name()
        return (
            f"__clprof_zeroed({name}, ({self._edits.plain(node.span)}));",
            f"{name}.value = ",
            f"{name}.value",
        )

    def _end(self, statement: Node) -> int:
        """libclang leaves the closing semicolon out of most statements."""
        while statement.kind in _ENDING_IN_A_STATEMENT or statement.is_attributed:
            statement = statement.children[-1]
        if statement.kind in (Kind.COMPOUND_STMT, Kind.NULL_STMT, Kind.DECL_STMT):
            return statement.end
        return self._recorder.source.tree.after_semicolon(statement.end)

    def _name(self) -> str:
        return f"__clprof_b{self._recorder.plan.serial()}"
