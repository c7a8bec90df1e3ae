"""Walks a function's statements, following how often each is reached."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.source_map import BRACKET_DEPTH
from pyanalysis.instrument.frontend.syntax import Kind, Node, Space, Tree
from pyanalysis.instrument.rewriter.calls import points_to_memory
from pyanalysis.instrument.rewriter.expressions import Expressions
from pyanalysis.instrument.rewriter.lvalues import in_memory
from pyanalysis.instrument.rewriter.plan import Counter, Flow, PlannedSite
from pyanalysis.instrument.rewriter.predication import are_short
from pyanalysis.instrument.rewriter.probes import CONTEXT, Jump, Recorder
from pyanalysis.instrument.rewriter.trip_counts import fixed_trips

_CASES = (Kind.CASE_STMT, Kind.DEFAULT_STMT)
_LEAVING = (Kind.BREAK_STMT, Kind.RETURN_STMT)


@dataclass
class _Exits:
    """A loop or a switch, and the flow that jumps within it."""

    breaks: Flow = field(default_factory=Flow)
    continues: Flow = field(default_factory=Flow)
    switch: PlannedSite | None = None
    unmatched: Flow = field(default_factory=Flow)
    """What enters a switch and jumps to none of its labels."""
    has_default: bool = False
    is_loop: bool = True
    body: Node | None = None
    """The body, if this is a loop that can repeat."""


def _statements(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        if child.kind.is_statement():
            yield from _statements(child)


def _block(statement: Node) -> Sequence[Node]:
    return statement.children if statement.kind == Kind.COMPOUND_STMT else [statement]


def for_header(tree: Tree, loop: Node) -> tuple[dict[int, Node], list[int]]:
    """Its parts by their place, and the offsets of its semicolons. libclang leaves out the empty parts."""
    *header, body = loop.children
    depth, semicolons = 0, []
    for token in tree.tokens(loop.start, body.start):
        depth += BRACKET_DEPTH.get(token.word, 0)
        if token.word == ";" and depth == 1:
            semicolons.append(token.start)
    return {sum(part.start > semicolon for semicolon in semicolons): part for part in header}, semicolons


class Statements:
    def __init__(
        self,
        recorder: Recorder,
        extra_arguments: Callable[[Node], str | None],
        declare: Callable[[Node], None],
        leave: str | None,
    ) -> None:
        """`declare` is told of each prototype in the body. `leave` is to run before each `return`."""
        self._recorder = recorder
        self._edits = recorder.edits
        self._expressions = Expressions(recorder, self.visit, extra_arguments)
        self._leave = leave
        self._exits: list[_Exits] = []
        self._loop_starts: list[tuple[int, int, str]] = []
        """Each loop's offset, depth and iteration variable."""
        self._labels: dict[str, tuple[Jump, str]] = {}
        """The labels that start a loop, each with the variable in which a `goto` passes the iteration."""
        self._handlers: dict[object, Callable[[Node], object]] = {
            Kind.VAR_DECL: self._variable,
            Kind.FUNCTION_DECL: declare,
            Kind.IF_STMT: self._if,
            Kind.FOR_STMT: self._for,
            Kind.WHILE_STMT: lambda node: self._loop(node, node.children[0], node.children[1]),
            Kind.DO_STMT: self._do,
            Kind.SWITCH_STMT: self._switch,
            Kind.CASE_STMT: self._case,
            Kind.DEFAULT_STMT: self._case,
            Kind.LABEL_STMT: lambda node: self._arrive(node.children[0]),
            Kind.GOTO_STMT: self._goto,
            Kind.BREAK_STMT: self._break,
            Kind.CONTINUE_STMT: self._continue,
            Kind.RETURN_STMT: self._return,
            Kind.ASM_STMT: self._assembly,
        }

    def walk(self, body: Node) -> None:
        self._find_jumps(body)
        self.visit(body)
        for label in _statements(body):
            if label.kind == Kind.LABEL_STMT and label.name in self._labels:
                jump, following = self._labels[label.name]
                inner = [name for start, _, name in self._loop_starts if jump.span[0] < start < jump.span[1]]
                resets = "".join(f", {name} = 0" for name in (following, *inner))
                self._before(label.children[0], f"{jump.iteration} = {following}{resets}")

    def visit(self, node: Node) -> None:
        if handler := self._handlers.get(node.kind):
            handler(node)
        elif node.kind.is_expression():
            self._expressions.visit(node)
        elif node.kind.is_statement():
            for child in node.children:
                self.visit(child)
        elif node.kind.is_declaration():
            self._expressions.unevaluated(node.children)

    def _before(self, statement: Node, expression: str) -> None:
        """This form needs no braces, and leaves an `else` that follows with its own `if`."""
        self._edits.wrap(statement.span, f"if ({expression}, 0) {{}} else ")

    def _variable(self, node: Node) -> None:
        initializer = node.initializer
        self._recorder.plan.has_global_variables |= node.type.space == Space.GLOBAL
        if initializer is None or node.is_static or node.type.space == Space.CONSTANT:
            self._expressions.unevaluated(node.children)
        else:
            self._expressions.unevaluated(node.children[:-1])
            self._expressions.visit(initializer)

    def _if(self, node: Node) -> None:
        recorder = self._recorder
        condition, *arms = node.children
        self.visit(condition)
        reached, counter = recorder.flow, Counter()
        known = condition.literal if reached else 0
        if known is None:
            kind = "loop" if self._ends_the_loop(node) else "if"
            recorder.branch(kind, condition, reached, counter).is_short = are_short(arms)
        taken = Flow.of(counter) if known is None else reached if known else Flow()
        leaving = self._under(taken, arms[0]) + self._under(reached - taken, arms[1] if arms[1:] else None)
        recorder.flow = leaving

    def _ends_the_loop(self, branch: Node) -> bool:
        """Whether this `if` is one more test of the loop around it: lanes that leave wait out the rest."""
        body = self._exits[-1].body if self._exits else None
        if body is None or branch.span not in (one.span for one in _block(body)):
            return False
        return any(last.kind in _LEAVING for arm in branch.children[1:] for last in _block(arm)[-1:])

    def _under(self, flow: Flow, node: Node | None) -> Flow:
        """What leaves `node` at its end when `flow` enters it."""
        self._recorder.flow = flow
        if node is not None:
            self._recorder.interrupt()
            self.visit(node)
            self._recorder.interrupt()
        return self._recorder.flow

    def _for(self, node: Node) -> None:
        parts, semicolons = for_header(self._recorder.source.tree, node)
        body = node.children[-1]
        if 0 in parts:
            self.visit(parts[0])
        self._loop(
            node, parts.get(1, semicolons[1]), body, parts.get(2), fixed_trips(*map(parts.get, range(3)))
        )

    def _do(self, node: Node) -> None:
        body, condition = node.children
        if condition.literal != 0:
            self._loop(node, condition, body)
            return
        self._exits.append(_Exits())
        self.visit(body)
        exits = self._exits.pop()
        self._recorder.flow += exits.breaks + exits.continues

    def _loop(
        self,
        node: Node,
        condition: Node | int,
        body: Node,
        increment: Node | None = None,
        fixed: tuple[int, int] | None = None,
    ) -> None:
        """`condition` is an offset where there is none."""
        recorder = self._recorder
        entering, counter, exits = recorder.flow, Counter(), _Exits(body=body)
        taken, tests_first = Flow.of(counter), node.kind != Kind.DO_STMT
        iteration, depth = recorder.variable("uint", "0"), len(recorder.loops)
        self._loop_starts.append((node.start, depth, iteration))
        first_inner = len(self._loop_starts)
        recorder.loops.append(iteration)
        self._exits.append(exits)
        repeating = self._under(taken if tests_first else taken + entering, body) + exits.continues
        self._exits.pop()
        if fixed and fixed[0] not in self._expressions.changed and not repeating - taken:
            counter.equals = entering * fixed[1]
        self._exits.append(header := _Exits())
        tested = self._under(repeating, increment) + (entering if tests_first else Flow())
        if isinstance(condition, Node):
            tested = self._under(tested, condition)
        self._exits.pop()
        if header.breaks or header.continues:
            reason = "a loop's header holds `break` or `continue`, which clprof cannot follow"
            raise RewriteError(reason, *recorder.source.places.line_at(node.start))

        inner = [name for _, level, name in self._loop_starts[first_inner:] if level == depth + 1]
        advance = f"{iteration}++, " + "".join(f"{name} = 0, " for name in inner)
        if isinstance(condition, int):
            self._edits.insert(condition, f"({advance}{recorder.count(counter)}, 1)")
        elif counter.equals is not None:
            self._edits.wrap(condition.span, f"({advance}", ")")
        elif condition.literal:
            self._edits.wrap(condition.span, f"({advance}{recorder.count(counter)}, ", ")")
        else:
            recorder.branch("loop", condition, tested, counter, advance)
        recorder.loops.pop()
        recorder.flow = tested - taken + exits.breaks

    def _switch(self, node: Node) -> None:
        recorder = self._recorder
        value, body = node.children
        self.visit(value)
        exits = _Exits(unmatched=recorder.flow, is_loop=False)
        if recorder.flow and not value.is_literal:
            exits.switch = recorder.site("switch", value)
            exits.switch.is_sampled = True
            prefix = (
                f"({value.type.spelling})__clprof_way({CONTEXT}, {exits.switch.id}, {recorder.step(value)}"
            )
            self._edits.wrap(value.span, f"{prefix}, (long)(", "))")
        self._exits.append(exits)
        leaving = self._under(Flow(), body)
        self._exits.pop()
        recorder.flow = leaving + exits.breaks + (Flow() if exits.has_default else exits.unmatched)

    def _case(self, node: Node) -> None:
        """Labels in a row are one way out of the switch."""
        exits = next(exits for exits in reversed(self._exits) if not exits.is_loop)
        labels = []
        while node.kind in _CASES:
            labels.append(node)
            node = node.children[-1]
        is_default = any(label.kind == Kind.DEFAULT_STMT for label in labels)
        exits.has_default |= is_default
        if exits.switch is not None and not is_default:
            way = len(exits.switch.cases) + 1
            for label in labels:
                bounds = [bound.integer or 0 for bound in label.children[:-1]]
                exits.switch.cases.append((bounds[0], bounds[-1], way))
        falling_in = self._recorder.flow
        arriving = self._arrive(node)
        exits.unmatched -= arriving - falling_in

    def _arrive(self, statement: Node) -> Flow:
        """Count a statement that is jumped to."""
        counter = Counter()
        self._under(Flow.of(counter), statement)
        self._before(statement, self._recorder.count_arrival(counter))
        return Flow.of(counter)

    def _find_jumps(self, body: Node) -> None:
        statements = list(_statements(body))
        gotos = [node for node in statements if node.kind == Kind.GOTO_STMT]
        for label in (node for node in statements if node.kind == Kind.LABEL_STMT):
            ends = [goto.end for goto in gotos if goto.children[0].name == label.name]
            if max(ends, default=0) > label.start:
                jump = Jump((label.start, max(ends)), self._recorder.variable("uint", "0"))
                self._labels[label.name] = jump, self._recorder.variable("uint", "0")
                self._recorder.jumps.append(jump)

    def _goto(self, node: Node) -> None:
        jump, following = self._labels.get(node.children[0].name, (None, ""))
        if jump is not None and node.start > jump.span[0]:
            self._before(node, f"{following} = {jump.iteration} + 1")
        self._recorder.flow = Flow()

    def _break(self, _: Node) -> None:
        self._exits[-1].breaks += self._recorder.flow
        self._recorder.flow = Flow()

    def _continue(self, _: Node) -> None:
        next(exits for exits in reversed(self._exits) if exits.is_loop).continues += self._recorder.flow
        self._recorder.flow = Flow()

    def _return(self, node: Node) -> None:
        for value in node.children:
            self.visit(value)
        if self._leave is not None and self._recorder.flow:
            if node.children:
                self._edits.wrap(node.children[0].span, "(", f", {self._leave})")
            else:
                self._before(node, self._leave)
        self._recorder.flow = Flow()

    def _assembly(self, node: Node) -> None:
        """Inputs come inside conversions. An operand without one is a place that the assembly may use."""
        for operand in node.children:
            self._expressions.visit(operand, ())
        if any(points_to_memory(operand) or in_memory(operand) for operand in node.children):
            self._recorder.uncounted(node, "it is inline assembly")
