"""Grow a range that no good local size divides, where the kernel already ignores the extra work-items."""

import math
from collections.abc import Iterator

from pyanalysis.instrument.frontend.syntax import Kind, Node
from pyanalysis.text import sizes
from pyanalysis.transform import work_groups
from pyanalysis.transform.change import GROUP_SIZE, Change
from pyanalysis.transform.effects import is_changed, is_pure
from pyanalysis.transform.geometry import RoundedUp
from pyanalysis.transform.kernel import KernelSource, arguments_of, below, names

_SIZES = (64, 128, 256, 512)
_PROBE = 256
_WIDE_TYPES = ("int", "uint", "long", "ulong")
_MAX_ITEMS = (1 << 31) - 1024
"""Beyond this, the id of an extra work-item might not fit an `int`."""


def changes(kernel: KernelSource) -> Iterator[Change]:
    recorded = kernel.recorded
    if recorded.geometry.global_size[0] % _SIZES[0] == 0 or kernel.target.required_size:
        return
    is_plain = {name for name in kernel.builtins if name.startswith("get_global_")} == {"get_global_id"}
    limit = (
        _guard(kernel) if kernel.ignores_groups and is_plain and not recorded.arguments.has_offsets else None
    )
    if limit and _is_within_every_range(kernel, limit):
        for size in ((one,) for one in _SIZES if work_groups.fits(kernel.target, (one,))):
            yield Change(
                GROUP_SIZE,
                f"Round the range up to a multiple of {sizes(size)}, and launch it in groups of that size",
                cause=work_groups.cause(kernel.target),
                slot=GROUP_SIZE,
                stage=work_groups.stage(kernel.target),
                resizing=RoundedUp(size),
                assumption=f"`{limit.name}` is never more than the range, {recorded.as_recorded}.",
                position=(math.log2(size[0]),),
                is_probe=size[0] == _PROBE,
                replaces_advice=work_groups.ADVICE,
            )


def _is_within_every_range(kernel: KernelSource, limit: Node) -> bool:
    """Otherwise the extra work-items would do work that was not done before."""
    history, ranges = kernel.recorded.arguments, [one.global_size for one in kernel.recorded.geometries]
    values = history.values.get(kernel.entry.parameters.index(limit), {None})
    if history.gap or any(len(one) > 1 or one[0] > _MAX_ITEMS for one in ranges):
        return False
    return all(one and int.from_bytes(one, "little") <= min(ranges)[0] for one in values)


def _guard(kernel: KernelSource) -> Node | None:
    """The parameter `n` of an `if (id < n)` around all the work, or of an `if (id >= n) return` before it."""
    statements = list(kernel.entry.body.children) if kernel.entry.body else []
    while statements and statements[0].kind == Kind.DECL_STMT:
        values = (one.initializer for one in statements.pop(0).children if one.kind == Kind.VAR_DECL)
        if not all(is_pure(kernel, value) and not _divides(value) for value in values if value):
            return None
    if not statements or statements[0].kind != Kind.IF_STMT or len(statements[0].children) != 2:
        return None
    test, action = (one.bare for one in statements[0].children)
    returns = [one.kind for one in below(action) if one.kind != Kind.COMPOUND_STMT] == [Kind.RETURN_STMT]
    is_guard = test.kind == Kind.BINARY_OPERATOR and (
        test.operator == ">=" if returns else test.operator == "<" and len(statements) == 1
    )
    if not is_guard or not _is_id(kernel, test.children[0].bare):
        return None
    given = (one for one in kernel.entry.parameters if names(test.children[1].bare, one))
    return next((one for one in given if one.type.builtin_name in _WIDE_TYPES), None)


def _divides(expression: Node) -> bool:
    return any(node.kind == Kind.BINARY_OPERATOR and node.operator in "/%" for node in below(expression))


def _is_id(kernel: KernelSource, node: Node) -> bool:
    variable = node.referenced if node.kind == Kind.DECL_REF_EXPR else None
    if variable and variable.kind == Kind.VAR_DECL and variable.initializer:
        if variable.type.builtin_name not in _WIDE_TYPES or is_changed(kernel, kernel.entry, variable):
            return False
        node = variable.initializer.bare
    return kernel.builtin_called(node) == "get_global_id" and arguments_of(node)[0].literal == 0
