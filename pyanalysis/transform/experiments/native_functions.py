"""Call the device's fast approximations of mathematical functions."""

from collections.abc import Iterator

from pyanalysis.text import listed
from pyanalysis.transform.change import Change
from pyanalysis.transform.kernel import KernelSource

_WITH_NATIVE = ("sin", "cos", "tan", "exp", "exp2", "exp10", "log", "log2", "log10", "sqrt", "rsqrt", "powr")


def changes(kernel: KernelSource) -> Iterator[Change]:
    calls = (
        node
        for node in kernel.own_nodes
        if kernel.builtin_called(node) in _WITH_NATIVE and node.type.precision == "single"
    )
    if names := list(filter(None, (kernel.unit.name_span(call.children[0].bare) for call in calls))):
        used = dict.fromkeys(f"`native_{name.text.decode()}`" for name in names)
        yield Change(
            "costly-operation",
            f"Call {listed(list(used))}",
            cause="It calls exact mathematical functions, of which the device has faster forms.",
            slot="native",
            splices=tuple(name.before(b"native_", order=2) for name in names),
            is_exact=False,
        )
