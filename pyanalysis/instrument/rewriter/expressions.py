"""Walks expressions, telling loads and stores from mere mentions of memory."""

from collections.abc import Callable, Sequence

from pyanalysis.instrument.frontend.syntax import Kind, Node, Space
from pyanalysis.instrument.rewriter import lvalues
from pyanalysis.instrument.rewriter.calls import as_written, record_builtin
from pyanalysis.instrument.rewriter.plan import Counter, Flow
from pyanalysis.instrument.rewriter.predication import are_short
from pyanalysis.instrument.rewriter.probes import Recorder

LOAD, STORE, UPDATE, ADDRESS = ("load",), ("store",), ("load", "store"), ()
Use = Sequence[str]

_ARITHMETIC = frozenset("+-*/")
_LEAVES = (Kind.INTEGER_LITERAL, Kind.FLOATING_LITERAL, Kind.CHARACTER_LITERAL, Kind.STRING_LITERAL)


class Expressions:
    def __init__(
        self,
        recorder: Recorder,
        statement: Callable[[Node], None],
        extra_arguments: Callable[[Node], str | None],
    ) -> None:
        """`extra_arguments` gives the context to pass in a call, or None if it calls a built-in function."""
        self._recorder = recorder
        self.changed: set[int] = set()
        """The declarations of the variables that were assigned to or had their address taken."""
        self._statement = statement
        self._extra_arguments = extra_arguments
        self._handlers: dict[object, Callable[[Node, Use], None]] = {
            Kind.PAREN_EXPR: lambda node, use: self.visit(node.children[0], use),
            Kind.UNEXPOSED_EXPR: self._unexposed,
            Kind.DECL_REF_EXPR: self._variable,
            Kind.ARRAY_SUBSCRIPT_EXPR: self._subscript,
            Kind.MEMBER_REF_EXPR: self._part,
            Kind.UNARY_OPERATOR: self._unary,
            Kind.BINARY_OPERATOR: self._binary,
            Kind.COMPOUND_ASSIGNMENT_OPERATOR: self._compound_assignment,
            Kind.CONDITIONAL_OPERATOR: self._conditional,
            Kind.CALL_EXPR: self._call,
            Kind.CSTYLE_CAST_EXPR: self._typed,
            Kind.COMPOUND_LITERAL_EXPR: self._typed,
            Kind.CXX_UNARY_EXPR: lambda node, _: self.unevaluated(node.children),
            Kind.GENERIC_SELECTION_EXPR: self._compile_time_choice,
            Kind.BLOCK_EXPR: self._block,
            Kind.StmtExpr: lambda node, _: statement(node.children[0]),
        }

    def visit(self, node: Node, use: Use = LOAD) -> None:
        if handler := self._handlers.get(node.kind):
            handler(node, use)
        elif node.kind not in _LEAVES:
            for child in node.children:
                self._statement(child)

    def unevaluated(self, nodes: Sequence[Node]) -> None:
        with self._recorder.unevaluated():
            for node in nodes:
                self._statement(node)

    def _lvalue(self, node: Node, use: Use) -> None:
        if use and self._recorder.flow and lvalues.in_memory(node) and not node.type.is_array:
            lvalue = lvalues.resolve(node, self._recorder.edits)
            if lvalue.parts and lvalue.parts[0][1] > 0:
                self._recorder.access(node, lvalue, use)

    def _variable(self, node: Node, use: Use) -> None:
        if use != LOAD and node.referenced is not None:
            self.changed.add(node.referenced.name_offset)
        # Compilers fold a named constant into the code.
        if node.type.space in (Space.GLOBAL, Space.LOCAL):
            self._lvalue(node, use)

    def _subscript(self, node: Node, use: Use) -> None:
        for child in node.children:
            self.visit(child, ADDRESS if child.type.is_vector else LOAD)
        self._lvalue(node, use)

    def _part(self, node: Node, use: Use) -> None:
        """The pointer before `->` comes inside a conversion, which loads it."""
        self.visit(node.children[0], ADDRESS)
        self._lvalue(node, use)

    def _unexposed(self, node: Node, use: Use) -> None:
        children = node.children
        if len(children) == 1 and node.is_implicit:
            self.visit(children[0])
        elif lvalues.is_swizzle(node):
            self._part(node, use)
        elif len(children) == 4 and children[0].span == children[1].span == children[2].span:
            self._or_else(children[0], children[3])
        elif self._recorder.edits.plain(node.span).startswith("__builtin_choose_expr"):
            chosen = children[1 if children[0].integer else 2]
            self.unevaluated([child for child in children if child is not chosen])
            self.visit(chosen, use)
        else:
            for child in children:
                self._statement(child)

    def _unary(self, node: Node, use: Use) -> None:
        operand = node.children[0]
        match node.operator:
            case "&":
                self.visit(operand, ADDRESS)
            case "*":
                self.visit(operand)
                self._lvalue(node, use)
            case "++" | "--":
                self.visit(operand, UPDATE)
                self._recorder.flops(node, node.type.precision, node.type.components)
            case _:
                self.visit(operand)

    def _binary(self, node: Node, _: Use) -> None:
        left, right = node.children
        if node.operator == "=":
            self.visit(right)
            self.visit(left, STORE)
        elif node.operator in ("&&", "||") and not node.type.is_vector:
            self._select(left, *((right, None) if node.operator == "&&" else (None, right)))
        else:
            self.visit(left)
            self.visit(right)
            if node.operator in _ARITHMETIC:
                self._recorder.flops(node, node.type.precision, node.type.components)

    def _compound_assignment(self, node: Node, _: Use) -> None:
        left, right = node.children
        self.visit(right)
        self.visit(left, UPDATE)
        if node.operator[0] in _ARITHMETIC:
            self._recorder.flops(node, right.type.precision or left.type.precision, left.type.components)

    def _conditional(self, node: Node, _: Use) -> None:
        if node.children[0].type.is_vector:
            for child in node.children:
                self.visit(child)
        else:
            self._select(*node.children)

    def _select(self, condition: Node, if_true: Node | None, if_false: Node | None) -> None:
        """Visit a `?:`, `&&` or `||`, which is counted only if its arms hold something else that is."""
        recorder = self._recorder
        self.visit(condition)
        reached, work, counter = recorder.flow, recorder.work, Counter()
        known = condition.literal if reached else 0
        taken = Flow.of(counter) if known is None else reached if known else Flow()
        leaving = Flow()
        for arm, flow in ((if_true, taken), (if_false, reached - taken)):
            recorder.flow = flow
            if arm is not None:
                self.visit(arm)
            leaving += recorder.flow
        recorder.flow = leaving
        if known is None and (recorder.work != work or counter in leaving.terms):
            site = recorder.branch("select", condition, reached, counter)
            site.is_short = are_short([arm for arm in (if_true, if_false) if arm])
            recorder.interrupt()

    def _or_else(self, value: Node, otherwise: Node) -> None:
        """`value ?: otherwise`."""
        recorder = self._recorder
        self.visit(value)
        if not (reached := recorder.flow):
            self.visit(otherwise)
            return
        counter = Counter()
        recorder.flow = Flow.of(counter)
        self.visit(otherwise)
        recorder.flow += reached - Flow.of(counter)
        recorder.edits.wrap(otherwise.span, f"({recorder.count(counter)}, ", ")")

    def _typed(self, node: Node, _: Use) -> None:
        """A cast or a compound literal. Its earlier children belong to the type."""
        self.unevaluated(node.children[:-1])
        operand, work = node.children[-1], self._recorder.work
        self.visit(operand)
        if self._recorder.work != work and node.kind == Kind.CSTYLE_CAST_EXPR and node.type.is_vector:
            # `(float4)(p)->x` would be a member of a vector literal.
            self._recorder.edits.wrap(operand.span, "(", ")")

    def _compile_time_choice(self, node: Node, use: Use) -> None:
        """libclang does not say which arm `_Generic` chose, so each counts itself."""
        recorder = self._recorder
        self.unevaluated(node.children[:1])
        reached = recorder.flow
        for arm in node.children[1:]:
            if not reached or not arm.kind.is_expression() or use != LOAD:
                self.unevaluated([arm])
                continue
            work, counter = recorder.work, Counter()
            recorder.flow = Flow.of(counter)
            self.visit(arm)
            if recorder.work != work:
                recorder.edits.wrap(arm.span, f"({recorder.count(counter)}, ", ")")
        recorder.flow = reached
        if use and use != LOAD and lvalues.in_memory(node):
            recorder.uncounted(node, "it is assigned to through _Generic")

    def _block(self, node: Node, _: Use) -> None:
        self._recorder.uncounted(node, "it is a block, which may run elsewhere")
        self.unevaluated(node.children)

    def _call(self, node: Node, _: Use) -> None:
        recorder = self._recorder
        arguments = node.children[1:]
        if node.name == "__builtin_constant_p":
            self.unevaluated(arguments)
            return
        for argument in arguments:
            self.visit(argument)
        if (context := self._extra_arguments(node)) is not None:
            extra = f"{', ' if arguments else ''}{context}, {recorder.path_into(node)}"
            recorder.edits.insert(node.end - 1, extra, essential=True)
            for argument in arguments if recorder.plan.for_pocl else ():
                self._hide_local_address(argument)
        elif recorder.flow:
            record_builtin(recorder, node)

    def _hide_local_address(self, argument: Node) -> None:
        """PoCL crashes if the optimiser carries a local variable's address into a function, as a constant."""
        pointer = as_written(argument)
        if pointer.type.is_pointer and pointer.type.pointee.space in (Space.LOCAL, Space.GENERIC):
            name = f"__clprof_p{self._recorder.plan.serial()}"
            hidden = f"(__typeof__({name}))((size_t){name} + __clprof_zero)"
            if not pointer.is_literal:
                self._recorder.edits.wrap(argument.span, f"({{ __auto_type {name} = (", f"); {hidden}; }})")
