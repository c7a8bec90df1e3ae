"""What a compiler made of a program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyanalysis.errors import ClprofError
from pyanalysis.profile.occupancy import Resources, Signature


class CompileFailed(ClprofError):
    """Its message is a clause, such as the compiler's first error."""


@dataclass(frozen=True)
class Listed:
    """An instruction of a compiler's listing: a row of `offline_code`."""

    text: str
    file: str | None
    line: int | None
    is_spill: bool


@dataclass(frozen=True)
class CompiledKernel:
    resources: Resources
    signature: Signature = field(default_factory=Signature)
    code: Sequence[Listed] = ()
    listing: str = ""
    """The compiler's own text for it."""


@dataclass(frozen=True)
class CompiledProgram:
    compiler: str
    """Its name and version."""
    kernels: Mapping[str, CompiledKernel]
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The text of each file that the instructions refer to."""
