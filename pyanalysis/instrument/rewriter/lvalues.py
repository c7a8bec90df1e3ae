"""Which bytes an lvalue names: an object whose address can be taken, and constant offsets into it."""

from dataclasses import dataclass, replace

from pyanalysis.instrument.frontend.syntax import Kind, Node, Space, Type
from pyanalysis.instrument.rewriter.edits import Edits

MEMORY_SPACES = (Space.GLOBAL, Space.LOCAL, Space.CONSTANT, Space.GENERIC)
_HALVES = ("lo", "hi", "even", "odd")


@dataclass(frozen=True)
class Lvalue:
    """Members and swizzles stay outside the anchor: `&v.x` is illegal, and `&p->x` forgets packing."""

    anchor: Node
    is_pointer: bool
    """Whether the anchor points to the object, or is the object."""
    parts: tuple[tuple[int, int], ...]
    """The offset and size of each stretch of bytes that it names."""
    obstacle: str | None = None
    """Why the anchor's address cannot be taken, or not safely."""
    promised_alignment: int = 1

    @property
    def object_type(self) -> Type:
        return self.anchor.type.pointee if self.is_pointer else self.anchor.type

    @property
    def is_component(self) -> bool:
        """Whether the anchor is `vector[k]`, which has no address of its own."""
        is_element = not self.is_pointer and self.anchor.kind == Kind.ARRAY_SUBSCRIPT_EXPR
        return is_element and self.anchor.children[0].type.is_vector

    @property
    def alignment(self) -> int:
        return max(self.object_type.alignment, self.promised_alignment)

    @property
    def runs(self) -> list[tuple[int, int]]:
        """The parts, with neighbours joined."""
        runs: list[tuple[int, int]] = []
        for offset, size in sorted(set(self.parts)):
            if runs and sum(runs[-1]) == offset:
                runs[-1] = (runs[-1][0], runs[-1][1] + size)
            else:
                runs.append((offset, size))
        return runs

    def narrowed(self, offset: int, size: int) -> "Lvalue":
        return replace(self, parts=((self.parts[0][0] + offset, size),))

    def selected(self, indices: list[int], size: int) -> "Lvalue":
        starts = [start for offset, length in self.parts for start in range(offset, offset + length, size)]
        return replace(
            self, parts=tuple((starts[index], size) for index in indices if 0 <= index < len(starts))
        )


def is_swizzle(node: Node) -> bool:
    """libclang shows one as an unexposed expression that goes on after its only child."""
    if node.kind != Kind.UNEXPOSED_EXPR or len(node.children) != 1 or node.is_implicit:
        return False
    base = node.children[0]
    return node.start == base.start and (base.type.pointee if base.type.is_pointer else base.type).is_vector


def subscript_parts(node: Node) -> tuple[Node, Node]:
    """The pointer or vector, and the index: C also allows `i[a]`."""
    left, right = node.children
    return (right, left) if right.type.is_pointer else (left, right)


def in_memory(node: Node) -> bool:
    """Whether it is an lvalue outside private memory, as far as its type shows."""
    while node.kind == Kind.PAREN_EXPR or is_swizzle(node):
        node = node.children[0]
        if node.type.is_pointer and node.type.space == Space.NONE:
            return node.type.pointee.space in MEMORY_SPACES
    return node.type.space in MEMORY_SPACES


def resolve(node: Node, edits: Edits) -> Lvalue:
    if node.kind == Kind.PAREN_EXPR:
        return resolve(node.children[0], edits)
    if node.kind == Kind.UNARY_OPERATOR and node.operator == "*":
        return pointed_to(node.children[0])
    if node.kind == Kind.MEMBER_REF_EXPR:
        base, base_type = _base(node.children[0], edits)
        return base.narrowed(base_type.offset_of(node.name), node.type.size)
    if node.kind == Kind.ARRAY_SUBSCRIPT_EXPR:
        return _element(node, edits)
    if is_swizzle(node):
        base, base_type = _base(node.children[0], edits)
        accessor = edits.plain((node.children[0].end, node.end)).strip(" \t.->")
        return base.selected(_components(accessor, base_type.components), base_type.element.size)
    return Lvalue(node, False, ((0, node.type.size),))


def root(node: Node) -> Node | None:
    """The declaration of the variable that an address starts from."""
    while node.kind != Kind.DECL_REF_EXPR:
        if node.kind in (Kind.ARRAY_SUBSCRIPT_EXPR, Kind.BINARY_OPERATOR):
            node = subscript_parts(node)[0]
        elif node.kind == Kind.CSTYLE_CAST_EXPR:
            node = node.children[-1]
        elif len(node.children) == 1 and node.kind != Kind.CALL_EXPR:
            node = node.children[0]
        else:
            return None
    return node.referenced


def pointed_to(pointer: Node) -> Lvalue:
    return Lvalue(pointer, True, ((0, pointer.type.pointee.size),))


def _base(node: Node, edits: Edits) -> tuple[Lvalue, Type]:
    return (
        (pointed_to(node), node.type.pointee) if node.type.is_pointer else (resolve(node, edits), node.type)
    )


def _element(node: Node, edits: Edits) -> Lvalue:
    base, index = subscript_parts(node)
    size = node.type.size
    if base.type.is_vector:
        vector = resolve(base, edits)
        if index.literal is not None:
            return vector.selected([index.literal], size)
        if is_swizzle(base.bare):
            return replace(vector, obstacle="it indexes a swizzle with a variable")
        return _inside(node, vector)
    array = base.bare
    if not array.type.is_array or array.kind == Kind.DECL_REF_EXPR:
        return Lvalue(node, False, ((0, size),))
    outer = resolve(array, edits)
    if (position := index.literal) is not None and position >= 0:
        return outer.narrowed(position * size, size)
    return _inside(node, outer)


def _inside(node: Node, outer: Lvalue) -> Lvalue:
    """An element of `outer` that a variable chooses. A pointer to it would forget any packing."""
    alignment = node.type.alignment
    misaligned = outer.alignment < alignment or outer.parts[0][0] % alignment != 0
    obstacle = outer.obstacle or ("it indexes an array in a packed struct" if misaligned else None)
    return Lvalue(node, False, ((0, node.type.size),), obstacle)


def _components(accessor: str, count: int) -> list[int]:
    if accessor in _HALVES:
        half = (count + 1) // 2
        halves = (range(half), range(half, count), range(0, count, 2), range(1, count, 2))
        return list(halves[_HALVES.index(accessor)])
    if accessor[0] in "sS":
        return [int(digit, 16) for digit in accessor[1:]]
    return ["xyzwrgba".index(letter) % 4 for letter in accessor]
