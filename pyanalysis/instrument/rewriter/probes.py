"""Adds sites to the plan and writes the calls that record them, within one function."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pyanalysis.instrument.frontend.source_map import Places
from pyanalysis.instrument.frontend.syntax import Kind, Node, Space, Tree
from pyanalysis.instrument.rewriter.edits import Edits
from pyanalysis.instrument.rewriter.lvalues import Lvalue, root
from pyanalysis.instrument.rewriter.plan import Counter, Flow, Plan, PlannedSite

CONTEXT = "__clprof"
PATH = "__clprof_path"
SKIP = f"{CONTEXT}->skip"

_PLANES = {"load": 1, "store": 2, "atomic": 3}
_LOOP_FACTOR = "0x9E3779B1u"
_CALL_FACTOR = "0x85EBCA6Bu"


@dataclass(frozen=True)
class ParsedUnit:
    """A unit that is being rewritten."""

    tree: Tree
    edits: Edits
    places: Places


@dataclass(frozen=True)
class Jump:
    """The stretch from a label to the last `goto` back to it, which is a loop."""

    span: tuple[int, int]
    iteration: str


class Recorder:
    def __init__(self, plan: Plan, source: ParsedUnit, function: str, regions: Mapping[int, int]) -> None:
        self.plan = plan
        self.source = source
        self.edits = source.edits
        self.entry = Counter()
        self.flow = Flow.of(self.entry)
        self.loops: list[str] = []
        """The iteration variables of the loops around the present point."""
        self.jumps: list[Jump] = []
        self.declarations: list[str] = []
        self.work = 0
        """The number of sites and calls so far, which shows whether a branch guards anything."""
        self._function = function
        self._regions = regions
        self._barriers = 0
        self._blocks: dict[object, int] = {}
        self._epochs: dict[tuple[Space, str, str | None, bool], dict[str, int]] = {}
        self._flops: dict[tuple[tuple[str, int], str], PlannedSite] = {}

    def variable(self, type_name: str, initial: str = "") -> str:
        """A new variable, declared at the top of the function so that no statement need be split."""
        name = f"__clprof_v{self.plan.serial()}"
        self.declarations.append(f"{type_name} {name}{initial and ' = '}{initial};")
        return name

    def step(self, node: Node) -> str:
        """An expression that is equal in lanes on the same call path and in the same iterations."""
        step = PATH
        jumps = [jump.iteration for jump in self.jumps if jump.span[0] <= node.start < jump.span[1]]
        for iteration in (*self.loops, *jumps):
            step = f"({step} * {_LOOP_FACTOR} + {iteration})"
        return step

    def path_into(self, call: Node) -> str:
        self.work += bool(self.flow)
        self.interrupt()
        return f"{self.step(call)} * {_CALL_FACTOR} + {self.plan.serial() * 0xC2B2AE35 % 2**32}u"

    def count(self, counter: Counter, amount: str = "1") -> str:
        return f"__clprof_count({self.plan.index(counter)}, {amount})"

    def count_arrival(self, counter: Counter) -> str:
        """A count at a label or at a function's start, which a skipping work-item may come by."""
        return self.count(counter, f"!{SKIP}" if self.plan.unguards_barriers else "1")

    def cast_to_type_of(self, pointer: Node) -> str:
        """Adding 0 turns an array into a pointer."""
        return f"(__typeof__(({self.edits.plain(pointer.span)}) + 0))"

    def site(self, kind: str, node: Node, executions: Flow | None = None) -> PlannedSite:
        self.work += 1
        flow = self.flow if executions is None else executions
        site = PlannedSite(kind, self.source.places, node.span, self._function, flow, id=len(self.plan.sites))
        self.plan.sites.append(site)
        return site

    @contextmanager
    def unevaluated(self) -> Iterator[None]:
        """Count nothing in the block. Calls in an operand of `sizeof` still need their extra arguments."""
        flow, self.flow = self.flow, Flow()
        yield
        self.flow = flow

    def interrupt(self) -> None:
        """No compiler merges accesses across this point."""
        self._epochs.clear()

    def barrier(self) -> None:
        self._barriers += 1
        self.interrupt()

    def uncounted(self, node: Node, reason: str) -> None:
        if self.flow:
            self.site("uncounted", node).reason = reason
            self.interrupt()

    def flops(self, node: Node, precision: str | None, operations: int) -> None:
        if precision is None or not operations or not self.flow or node.is_literal:
            return
        key = (self.source.places.line_at(node.name_offset), precision)
        if key not in self._flops:
            self._flops[key] = self.site("flops", node, Flow())
            self._flops[key].precision = precision
        self._flops[key].executions += self.flow * operations
        self.work += 1

    def branch(
        self, kind: str, condition: Node, reached: Flow, taken: Counter, before: str = ""
    ) -> PlannedSite:
        """Record a branch. Its condition stays inline, so compilers still see that a barrier is uniform."""
        site = self.site(kind, condition, reached)
        site.taken, site.is_sampled = Flow.of(taken), True
        way = f"__clprof_way({CONTEXT}, {site.id}, {self.step(condition)}"
        suffix = f") ? ({way}, 0), 0) : ({self.count(taken)}, {way}, 1), 1))"
        self.edits.wrap(condition.span, f"({before}!(", suffix)
        return site

    def access(self, node: Node, lvalue: Lvalue, kinds: Sequence[str]) -> None:
        """Passes the anchor's address through the recording calls, so it is evaluated once."""
        if not self.flow:
            return
        if lvalue.obstacle:
            self.uncounted(node, lvalue.obstacle)
            return
        opening, closing = self.calls(node, lvalue, kinds)
        if lvalue.is_component:
            vector, index = lvalue.anchor.children
            cast = f"({lvalue.object_type.spelling.replace('__generic ', '')} *)"
            self.edits.replace((vector.end, index.start), ") + (")
            self.edits.replace((index.end, lvalue.anchor.end), "")
            self.edits.wrap(lvalue.anchor.span, f"(*{cast}{opening}{cast}&(", f"){closing})")
        elif lvalue.is_pointer:
            self.edits.wrap(
                lvalue.anchor.span, f"({self.cast_to_type_of(lvalue.anchor)}{opening}(", f"){closing})"
            )
        else:
            plain = self.edits.plain(lvalue.anchor.span)
            self.edits.wrap(lvalue.anchor.span, f"(*(__typeof__(&({plain}))){opening}&(", f"){closing})")

    def calls(self, node: Node, lvalue: Lvalue, kinds: Sequence[str]) -> tuple[str, str]:
        """The text before and after an address that records it and gives it back."""
        opening = closing = ""
        for kind in kinds:
            for offset, width in lvalue.runs:
                opening = f"__clprof_{lvalue.object_type.space.name.lower()}(" + opening
                closing += f", {CONTEXT}, {self._arguments(node, lvalue, kind, offset, width)})"
        return opening, closing

    def _arguments(self, node: Node, lvalue: Lvalue, kind: str, offset: int, width: int) -> str:
        space = lvalue.object_type.space
        variable = root(lvalue.anchor)
        if space == Space.GENERIC:
            self.plan.uses_generic_pointers = True
            counters = [Counter(), Counter()]
            detail = min(self.plan.index(counter) for counter in counters)
            flows = {Space.GLOBAL: Flow.of(counters[0]), Space.LOCAL: Flow.of(counters[1])}
        else:
            is_parameter = variable is not None and variable.kind == Kind.PARM_DECL
            detail = self._regions.get(variable.name_offset, -1) if variable and is_parameter else -1
            flows = {space: self.flow}
        first = len(self.plan.sites)
        for reached, flow in flows.items():
            site = self.site(kind, node, flow)
            site.space, site.variable = reached.name.lower(), variable.name if variable else None
            site.is_sampled, site.bytes = True, flow * width
            site.width, site.offset, site.alignment = width, offset, lvalue.alignment
            site.block = self._block()
            site.epoch = self._epoch(reached, kind, variable, lvalue)
        return f"{first}, {self.step(node)}, {offset}, {width}, {_PLANES[kind]}, {detail}"

    def _block(self) -> int:
        key = (frozenset(self.flow.terms.items()), tuple(self.loops), self._barriers)
        return self._blocks.setdefault(key, self.plan.serial())

    def _epoch(self, space: Space, kind: str, variable: Node | None, lvalue: Lvalue) -> int:
        """A store through one pointer keeps a compiler from merging accesses through another around it."""
        if lvalue.object_type.is_volatile or kind == "atomic":
            self.interrupt()
            return self.plan.serial()
        name = variable.name if variable else None
        is_alone = variable is not None and (variable.type.is_restrict or variable.type.is_array)
        for key in list(self._epochs):
            other_space, other_kind, other_name, other_is_alone = key
            may_overlap = other_space == space and other_name != name and not (is_alone or other_is_alone)
            if may_overlap and "store" in (kind, other_kind):
                del self._epochs[key]
        by_object = self._epochs.setdefault((space, kind, name, is_alone), {})
        return by_object.setdefault(self.edits.plain(lvalue.anchor.span), self.plan.serial())
