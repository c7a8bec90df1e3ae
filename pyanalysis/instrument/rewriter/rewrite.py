"""Rewrites the functions that a kernel reaches, in all the units of its program."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pyanalysis.grouping import grouped
from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.preprocess import Preprocessed
from pyanalysis.instrument.frontend.source_map import BRACKET_DEPTH, Places
from pyanalysis.instrument.frontend.syntax import AMD_TARGET, Dialect, Kind, Node, SourceToken, Space, Tree
from pyanalysis.instrument.rewriter.barriers import Unguarder, calls_in
from pyanalysis.instrument.rewriter.builtins import WAIT_FOR_THE_GROUP
from pyanalysis.instrument.rewriter.edits import Edits
from pyanalysis.instrument.rewriter.plan import Plan, PlannedRegion
from pyanalysis.instrument.rewriter.probes import CONTEXT, PATH, ParsedUnit, Recorder
from pyanalysis.instrument.rewriter.statements import Statements
from pyanalysis.profile.accesses import FunctionLines

_REGION_ORDER = (Space.GLOBAL, Space.CONSTANT, Space.LOCAL)
_MAX_DEPTH = 10_000
_FRAMES_PER_LEVEL = 10
_REQUIRED_SUB_GROUP_SIZE = "intel_reqd_sub_group_size"
_INLINE = ("inline", "__inline", "__inline__")


@dataclass(frozen=True)
class Input:
    source: Preprocessed
    places: Places
    dialects: Callable[[], Iterator[Dialect]]
    """What to try parsing it as, likeliest first."""


@dataclass(frozen=True)
class _Function:
    source: ParsedUnit
    node: Node
    body: Node


def rewrite(inputs: Sequence[Input], kernel_name: str, plan: Plan) -> list[bytes]:
    """Fill in `plan`, and give each unit's new text, with its lines unmoved. Each needs the runtime first."""
    sources = [_parse(given, number) for number, given in enumerate(inputs)]
    variables = (node for source in sources for node in source.tree.variables)
    plan.has_global_variables = any(node.type.space == Space.GLOBAL for node in variables)
    with _deep_recursion():
        return _Program(sources, kernel_name, plan).rewrite()


def _parse(given: Input, number: int) -> ParsedUnit:
    """Parse in the dialect that gives the fewest errors, which may all lie in unreached functions."""
    trees = []
    for dialect in given.dialects():
        trees.append(Tree(given.source.text, dialect, number))
        if not trees[-1].errors:
            break
    return ParsedUnit(min(trees, key=lambda tree: len(tree.errors)), Edits(given.source.text), given.places)


@contextmanager
def _deep_recursion() -> Iterator[None]:
    """Generated kernels have sums and `else if` chains of thousands of terms."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _MAX_DEPTH * _FRAMES_PER_LEVEL))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _refuse_deep_nesting(function: _Function) -> None:
    """A RecursionError is no substitute: inside a callback from libclang it is lost, and children with it."""
    level = [function.body]
    for _ in range(_MAX_DEPTH):
        if not (level := [child for node in level for child in node.children]):
            return
    reason = f"{function.node.name} is nested more than {_MAX_DEPTH:,} levels deep"
    raise RewriteError(reason, *function.source.places.line_at(level[0].start))


def _is_kernel(function: Node) -> bool:
    return "device_kernel" in function.type.spelling


class _Program:
    def __init__(self, sources: Sequence[ParsedUnit], kernel_name: str, plan: Plan) -> None:
        self._sources = sources
        self._plan = plan
        self._definitions = [
            _Function(source, node, body)
            for source in sources
            for node in source.tree.functions
            if (body := node.body) is not None
        ]
        self._by_symbol = grouped((function.node.symbol, function) for function in self._definitions)
        self._prototypes = [(source, node) for source in sources for node in source.tree.functions]
        kernels = [function for function in self._definitions if function.node.name == kernel_name]
        self._refuse_errors(lambda source, offset: not kernels or self._is_outside_bodies(source, offset))
        if not kernels:
            raise RewriteError(f"the source, once preprocessed, defines no kernel {kernel_name}")
        self._kernel = kernels[0]
        self._reached = {self._kernel.node.symbol}
        self._pending = [self._kernel]
        self._waiting: dict[str, bool] = {}

    def rewrite(self) -> list[bytes]:
        self._plan.unguards_barriers = self._plan.for_pocl and any(self._waiting_calls(self._kernel))
        while self._pending:
            self._rewrite_body(self._pending.pop())
        for source, node in self._prototypes:
            if node.symbol in self._reached:
                self._extend_signature(source, node)
            elif node.body is not None:
                # It may call a function whose signature has changed, and it would take time to compile.
                source.edits.replace(node.body.span, ";")
        return [source.edits.result() for source in self._sources]

    def _is_outside_bodies(self, source: ParsedUnit, offset: int) -> bool:
        spans = (function.body.span for function in self._definitions if function.source is source)
        return not any(start <= offset < end for start, end in spans)

    def _refuse_errors(self, matters: Callable[[ParsedUnit, int], bool]) -> None:
        for source in self._sources:
            for offset, message in source.tree.errors:
                if matters(source, offset):
                    raise RewriteError(f"libclang cannot parse it: {message}", *source.places.line_at(offset))

    def _extra_arguments(self, call: Node) -> str | None:
        callee = call.referenced
        if callee is None or (symbol := callee.symbol) not in self._by_symbol:
            return None
        if symbol not in self._reached:
            self._reached.add(symbol)
            self._pending += self._by_symbol[symbol]
        return f"(size_t){CONTEXT}" if _is_kernel(callee) else CONTEXT

    def _waiting_calls(self, function: _Function) -> Iterator[Node]:
        """Its calls that may reach a barrier."""
        for call in calls_in(function.body):
            symbol = call.referenced.symbol if call.referenced else ""
            if symbol in self._by_symbol and symbol not in self._waiting:
                # This ends the search in a function that calls itself.
                self._waiting[symbol] = False
                self._waiting[symbol] = any(any(self._waiting_calls(one)) for one in self._by_symbol[symbol])
            if self._waiting.get(symbol, WAIT_FOR_THE_GROUP.fullmatch(call.name)):
                yield call

    def _rewrite_body(self, function: _Function) -> None:
        source, body = function.source, function.body
        self._refuse_errors(lambda other, offset: other is source and body.start <= offset < body.end)
        _refuse_deep_nesting(function)
        self._plan.files |= source.places.files(*function.node.span)
        self._plan.functions.append(
            FunctionLines(function.node.name, *source.places.extent(*function.node.span))
        )
        is_entry = function is self._kernel
        regions = self._find_regions() if is_entry else {}
        recorder = Recorder(self._plan, source, function.node.name, regions)
        leave = f"__clprof_leave({CONTEXT})" if is_entry else None
        waiting_calls = list(self._waiting_calls(function)) if self._plan.unguards_barriers else []
        statements = Statements(
            recorder,
            self._extra_arguments,
            lambda node: self._prototypes.append((source, node)),
            # A `return` that could go around a barrier skips to the function's end instead.
            None if waiting_calls else leave,
        )
        first_site = len(self._plan.sites)
        statements.walk(body)
        if waiting_calls:
            Unguarder(recorder, waiting_calls).rewrite(function.node, body)

        opening = self._enter_kernel(regions) if is_entry else []
        if not is_entry and _is_kernel(function.node):
            opening = ["__clprof_enter_called_kernel;"]
        opening += recorder.declarations
        if is_entry:
            self._plan.entered = recorder.entry
        if is_entry or len(self._plan.sites) > first_site:
            opening.append(f"{recorder.count_arrival(recorder.entry)};")
        # A pragma such as FP_CONTRACT must stay first in the body.
        source.edits.insert(body.children[0].start if body.children else body.end - 1, " ".join(opening))
        if leave is not None:
            source.edits.insert(body.end - 1, f"{leave};")

    def _local_variables(self) -> Iterator[tuple[Node, Node]]:
        """The kernel's `__local` variables, each after the statement that declares it."""
        for statement in self._kernel.body.children:
            for node in statement.children if statement.kind == Kind.DECL_STMT else ():
                if node.kind == Kind.VAR_DECL and node.type.space == Space.LOCAL:
                    yield statement, node

    def _find_regions(self) -> dict[int, int]:
        """Gives the index of each region by the offset of its name."""
        found = [
            (node.type.pointee.space, node, index)
            for index, node in enumerate(self._kernel.node.parameters)
            if node.name and node.type.is_pointer
        ]
        found.sort(key=lambda region: _REGION_ORDER.index(region[0]))
        variables = [node for _, node in self._local_variables()]
        self._plan.regions = [
            PlannedRegion(node.name, space.name.lower(), index) for space, node, index in found
        ]
        self._plan.regions += [PlannedRegion(node.name, "local", None, node.type.size) for node in variables]
        nodes = [*(node for _, node, _ in found), *variables]
        return {node.name_offset: index for index, node in enumerate(nodes)}

    def _enter_kernel(self, regions: dict[int, int]) -> list[str]:
        for statement, node in self._local_variables():
            start = f" {CONTEXT}->start[{regions[node.name_offset]}] = (size_t)&{node.name};"
            self._kernel.source.edits.insert(statement.end, start)
        starts = ["-1" if region.argument is None else region.name for region in self._plan.regions]
        assignments = (f"{CONTEXT}->start[{index}] = (size_t){start};" for index, start in enumerate(starts))
        return ["__clprof_enter_kernel;", *assignments]

    def _pin_sub_group_size(self, source: ParsedUnit, node: Node, tokens: Sequence[SourceToken]) -> None:
        is_pinned = any(_REQUIRED_SUB_GROUP_SIZE in token.word for token in tokens)
        if (size := self._plan.sub_group_size) and not is_pinned:
            source.edits.insert(node.start, f"__attribute__(({_REQUIRED_SUB_GROUP_SIZE}({size}))) ")

    def _extend_signature(self, source: ParsedUnit, node: Node) -> None:
        """The extra parameters go last, so that the application's argument indices hold."""
        tokens = source.tree.tokens(node.start, node.body.start if node.body else node.end)
        opening = next(
            i for i, token in enumerate(tokens) if token.start > node.name_offset and token.word == "("
        )
        closing, depth = opening, 1
        while depth:
            closing += 1
            depth += BRACKET_DEPTH.get(tokens[closing].word, 0)
        if node.symbol == self._kernel.node.symbol:
            extra = "__clprof_kernel_parameters"
            self._pin_sub_group_size(source, node, tokens)
        elif _is_kernel(node):
            # A kernel may not take a pointer to private memory.
            extra = f"ulong __clprof_address, uint {PATH}"
        else:
            extra = f"__clprof_context {CONTEXT}, uint {PATH}"
        if node.parameters:
            source.edits.insert(tokens[closing].start, f", {extra}")
        else:
            source.edits.replace((tokens[opening].end, tokens[closing].start), extra)
        for child in node.children:
            if child.kind in (Kind.PURE_ATTR, Kind.CONST_ATTR) and node.start <= child.start < node.end:
                # It now writes its counts.
                source.edits.replace(child.span, "unused")
        if len(self._sources) == 1:
            # C99 gives an inline function no code of its own, and it may now be too large to inline.
            for token in tokens[:opening]:
                if token.word in _INLINE:
                    source.edits.replace((token.start, token.end), " ")


def dialects(first: Dialect, has_generic_pointers: Callable[[], bool]) -> Iterator[Dialect]:
    """Compilers accept more than the standard asked for: newer built-ins, their own, and assembly."""
    if first.standard >= "CL2.0":
        first = replace(first, has_generic_pointers=has_generic_pointers())
    yield first
    yield replace(first, all_extensions=True)
    yield replace(first, target="nvptx64-nvidia-nvcl")
    yield replace(first, target=AMD_TARGET)
    widest = replace(first, all_extensions=True)
    if first.standard < "CL2.0":
        widest = replace(widest, standard="CL3.0", has_generic_pointers=has_generic_pointers())
        yield widest
    yield replace(widest, target=AMD_TARGET)
