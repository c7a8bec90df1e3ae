"""The option string of `clBuildProgram`: splitting it, changing it, and sorting it for the rewriter."""

import re
from dataclasses import dataclass
from pathlib import Path

_PREPROCESSOR_FLAG = r"-[DUI]|-include|-isystem|-iquote"
_NVIDIA_FLAG = r"-(?:cl-)?nv-[\w-]+"
# Double quotes keep spaces in a word, as they do for the layer when it looks for included files.
_OPTION = re.compile(
    rf'(?:(?:{_PREPROCESSOR_FLAG})\s+|{_NVIDIA_FLAG}\s+(?=(?:\d+|sm_\w+)(?!\S)))?(?:"[^"]*"|\S)+', re.ASCII
)
_STANDARD = "-cl-std="
# The rewritten kernel may draw warnings of its own, and it needs the atomics of OpenCL C 1.1.
_REPLACED = {"-Werror": [], "-cl-std=CL1.0": ["-cl-std=CL1.1"]}


def split(options: str | None) -> list[str]:
    """Each option with its value, in one spelling: `-D N=1` is `-DN=1`. Quotes stay, for the driver."""
    return [re.sub(r"^(-[DUI])\s+", r"\1", option) for option in _OPTION.findall(options or "")]


def macro_name(option: str) -> str | None:
    """The macro that a `-D` or a `-U` names."""
    found = re.match(r"""-[DU]["']?(\w+)""", option, re.ASCII)
    return found[1] if found else None


def _setting(option: str) -> str:
    """What an option sets, which a later one may set again."""
    flag = re.match(r"-cl-[\w-]+", option)
    return macro_name(option) or (flag[0] if flag else option)


def overridden(options: str, added: str) -> str:
    """`options` followed by `added`, less those that `added` sets again."""
    settings = set(map(_setting, split(added)))
    kept = [option for option in split(options) if _setting(option) not in settings]
    # Not every driver takes -U, and dropping the -D has done its work.
    return " ".join([*kept, *(option for option in split(added) if not option.startswith("-U"))])


def with_absolute_paths(options: str) -> str:
    """`options` for a compiler that runs in another folder than the current one."""

    def anchored(option: str) -> str:
        if not (found := re.fullmatch(r"(-I|-include |-isystem |-iquote )\s*(.+)", option, re.DOTALL)):
            return option
        path = str(Path(found[2].replace('"', "")).absolute())
        return f'{found[1].strip()} "{path}"' if re.search(r"\s", path) else f"{found[1].strip()} {path}"

    return " ".join(map(anchored, split(options)))


def is_nvidia_only(option: str) -> bool:
    return re.match(_NVIDIA_FLAG, option) is not None


def without_nvidia(options: str) -> str:
    """Other drivers refuse NVIDIA's own options."""
    return _OPTION.sub(lambda option: "" if is_nvidia_only(option[0]) else option[0], options)


def for_assembler(options: str) -> tuple[str, ...]:
    """The options that NVIDIA's driver hands to its assembler. The others may name folders that are gone."""
    return tuple(one for one in split(options) if one.startswith(("-cl-nv-", "-cl-opt-disable")))


@dataclass(frozen=True)
class BuildOptions:
    """Options sorted for the rewriter, which preprocesses a source itself before the driver compiles it."""

    preprocessor: tuple[tuple[str, str], ...]
    """Each flag with its value. The quotes around a path are gone."""
    compiler: tuple[str, ...]
    """The options for source that is already preprocessed, where a `-D` would apply a second time."""

    @classmethod
    def of(cls, options: str) -> "BuildOptions":
        preprocessor, compiler = [], []
        for option in split(options):
            if found := re.fullmatch(rf"({_PREPROCESSOR_FLAG})\s*(.*)", option, re.DOTALL):
                flag, value = found.groups()
                preprocessor.append((flag, value if flag == "-D" else value.replace('"', "")))
            else:
                compiler += _REPLACED.get(option, [option])
        return cls(tuple(pair for pair in preprocessor if pair[1]), tuple(compiler))

    @property
    def standard(self) -> str:
        """The version of OpenCL C, such as `CL2.0`."""
        named = [word.removeprefix(_STANDARD) for word in self.compiler if word.startswith(_STANDARD)]
        return named[-1].upper() if named else "CL1.2"

    @property
    def definitions(self) -> list[str]:
        """Each `-D`, as `NAME` or `NAME=VALUE`."""
        return [value for flag, value in self.preprocessor if flag == "-D"]
