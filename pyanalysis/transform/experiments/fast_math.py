"""Let the compiler reorder and approximate floating-point arithmetic."""

from collections.abc import Iterator

from pyanalysis.instrument.frontend.syntax import Kind
from pyanalysis.transform.change import FAST_MATH, Change, Stage
from pyanalysis.transform.kernel import KernelSource

_COMPUTING = (Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR, Kind.CALL_EXPR)
_OPTIONS = {
    "-cl-unsafe-math-optimizations": None,
    "-cl-fast-relaxed-math": "No value is infinite or not a number.",
}


def changes(kernel: KernelSource) -> Iterator[Change]:
    computing = (node for node in kernel.all_nodes if node.kind in _COMPUTING and node.operator != "=")
    if any(node.type.precision for node in computing):
        for option, assumption in _OPTIONS.items():
            yield Change(
                FAST_MATH,
                f"Build it with `{option}`",
                cause="The compiler may not reorder its floating-point arithmetic.",
                slot="fast-math",
                stage=Stage.OPTIONS,
                options=option,
                assumption=assumption,
                is_exact=False,
            )
