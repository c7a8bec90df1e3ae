"""Unroll a hot loop, so that the loads of several trips are in flight at once."""

import math
from collections.abc import Iterator

from pyanalysis.instrument.frontend.syntax import LOOPS, Kind, Node
from pyanalysis.instrument.rewriter.trip_counts import fixed_trips
from pyanalysis.text import decode
from pyanalysis.transform.change import ALIASING, MORE_REGISTERS, Change, Stage
from pyanalysis.transform.kernel import KernelSource, below
from pyanalysis.transform.written import Span

_FACTORS = (2, 4, 8, 16, 32, 64, 128)
_CPU_PROBES, _GPU_PROBES = (8,), (8, 32)
_MAX_LOOPS = 3
_MAX_UNROLLED_NODES = 20_000
"""Compilers take seconds over more."""


def changes(kernel: KernelSource) -> Iterator[Change]:
    loops = [
        (node, span)
        for node in kernel.own_nodes
        if node.kind in LOOPS and _is_plain_innermost(kernel, node) and (span := _keyword(kernel, node))
    ]
    loops.sort(key=lambda pair: (-_share_of_time(kernel, pair[0]), -_depth(kernel, pair[0])))
    for node, span in loops[:_MAX_LOOPS]:
        size = len(list(below(node)))
        factors = [one for one in _FACTORS if one * size <= _MAX_UNROLLED_NODES and one < 2 * _trips(node)]
        probes = {min([one, *factors[-1:]]) for one in (_CPU_PROBES if kernel.target.is_cpu else _GPU_PROBES)}
        for factor in factors:
            pragma = (b"" if span.begins_line else span.new_line) + b"#pragma unroll %d" % factor
            yield Change(
                "loop-unrolling",
                f"Unroll `{_header(kernel, node, span)}` {factor} times",
                cause="The compiler overlaps too few trips of a loop.",
                slot=f"unroll {span.file} {span.start}",
                stage=Stage.LOOPS,
                splices=(span.before(pragma + span.new_line, order=1),),
                position=(math.log2(factor),),
                is_probe=factor in probes,
                helped_by=(ALIASING, MORE_REGISTERS),
            )


def _trips(loop: Node) -> float:
    known = (
        fixed_trips(*loop.children[:3]) if loop.kind == Kind.FOR_STMT and len(loop.children) == 4 else None
    )
    return known[1] if known else math.inf


def _header(kernel: KernelSource, loop: Node, keyword: Span) -> str:
    body = kernel.unit.span(loop.children[-1]) if loop.kind != Kind.DO_STMT else None
    before = [one.span for one in kernel.unit.tokens(loop) if body and one.span.end <= body.start]
    return " ".join(decode(keyword.through([keyword, *before][-1]).text).split())


def _keyword(kernel: KernelSource, loop: Node) -> Span | None:
    tokens = kernel.unit.tokens(loop)
    return tokens[0].span if tokens and tokens[0].word in ("for", "while", "do") else None


def _is_plain_innermost(kernel: KernelSource, loop: Node) -> bool:
    has_hint = kernel.parent(loop).is_attributed
    return not has_hint and not any(node.kind in LOOPS for node in below(loop) if node is not loop)


def _share_of_time(kernel: KernelSource, loop: Node) -> float:
    """Lines go by their text, since a profile numbers those of the user's file or of a reformatted source."""
    span = kernel.unit.span(loop)
    text = "".join(decode(span.text).split()) if span else ""
    lines = (
        ("".join(line.partition("//")[0].split()).rstrip(";"), share)
        for line, share in kernel.recorded.hot_lines
    )
    return sum(share for line, share in lines if len(line) > 1 and line in text)


def _depth(kernel: KernelSource, node: Node) -> int:
    depth = 0
    while node.kind != Kind.FUNCTION_DECL:
        depth, node = depth + (node.kind in LOOPS), kernel.parent(node)
    return depth
