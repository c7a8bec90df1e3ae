"""What the drivers of compilers share. The worker's time limit covers the programs that they start."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pyanalysis.offline.results import CompileFailed
from pyanalysis.opencl import build_options
from pyanalysis.opencl.build_log import first_error
from pyanalysis.text import decode, signal_name

SourceWithOptions = tuple[bytes, str]
"""A source with its build options."""

_STANDARD_OPTION = r"-[DUI].*|-(include|isystem|iquote)\s.*|-w|-cl-(?!nv-|intel-|arm-|qcom-)[\w.=+-]+"


def accepted_options(options: str, vendors_own: str) -> list[str]:
    """The standard's options and those that match `vendors_own`. Another vendor's would be refused."""
    pattern = re.compile(f"{_STANDARD_OPTION}|{vendors_own}", re.DOTALL)
    return [option for option in build_options.split(options) if pattern.fullmatch(option)]


def run(command: Sequence[str | Path], folder: Path | None = None, **variables: str) -> str:
    """What the program printed. If it failed, `CompileFailed` has its first error."""
    try:
        done = subprocess.run(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=os.environ | variables,
            check=False,
        )
    except OSError as error:
        raise CompileFailed(f"it could not be started ({error.strerror})") from None
    if done.returncode < 0:
        raise CompileFailed(f"it crashed with {signal_name(-done.returncode)}")
    if done.returncode:
        raise CompileFailed(first_error(decode(done.stdout)) or f"it ended with status {done.returncode}")
    return decode(done.stdout)


def written(path: Path) -> bytes:
    """A file that a compiler was told to write."""
    if not path.is_file():
        raise CompileFailed("it wrote no output")
    return path.read_bytes()


def resolved_labels(text: str, labels: Mapping[str, int]) -> str:
    """An instruction whose branch names the number of the instruction that it leads to."""
    words = (f"@{labels[word]:04x}" if word in labels else word for word in text.split())
    return " ".join(words)
