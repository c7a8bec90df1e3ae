"""An application's build options, split between the preprocessor, the parser and the driver."""

from collections.abc import Sequence
from dataclasses import dataclass

_PREPROCESSOR_FLAGS = ("-D", "-U", "-I", "-include", "-isystem", "-iquote")
_STANDARD = "-cl-std="
# The rewritten kernel may draw warnings of its own, and it needs the atomics of OpenCL C 1.1.
_REPLACED = {"-Werror": [], "-cl-std=CL1.0": ["-cl-std=CL1.1"]}


@dataclass(frozen=True)
class BuildOptions:
    preprocessor: tuple[str, ...]
    compiler: tuple[str, ...]
    """For source that is already preprocessed, where a `-D` would be applied a second time."""

    @classmethod
    def of(cls, words: Sequence[str]) -> "BuildOptions":
        preprocessor: list[str] = []
        compiler: list[str] = []
        remaining = iter(words)
        for word in remaining:
            flag = next((flag for flag in _PREPROCESSOR_FLAGS if word.startswith(flag)), None)
            if flag is None:
                compiler += _REPLACED.get(word, [word])
            elif value := word.removeprefix(flag) or next(remaining, ""):
                preprocessor += [flag, value]
        return cls(tuple(preprocessor), tuple(compiler))

    @property
    def standard(self) -> str | None:
        """Such as `CL2.0`."""
        named = [word.removeprefix(_STANDARD) for word in self.compiler if word.startswith(_STANDARD)]
        return named[-1].upper() if named else None

    @property
    def definitions(self) -> list[str]:
        """Each `-D`, as `NAME` or `NAME=VALUE`."""
        pairs = zip(self.preprocessor[::2], self.preprocessor[1::2], strict=True)
        return [value for flag, value in pairs if flag == "-D"]
