"""Build the tests' C programs, each once per test run."""

import fcntl
import hashlib
import os
from pathlib import Path

from tests.support.running import ROOT, run

_FLAGS = ("-std=gnu11", "-g", "-O1", "-Wall", "-Wextra", "-Werror", "-pthread", f"-I{ROOT}/tests/support")


def shared_folder():
    """A temporary folder that all the workers of this test run share."""
    return Path(os.environ["TEST_SHARED_FOLDER"])


def made_once(path, make):
    """Call `make(temporary path)` unless some worker has made `path` already."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            partial = path.with_name(f"{path.name}.partial")
            make(partial)
            partial.rename(path)
    return path


def compile_c(*sources, flags=(), libraries=("-lOpenCL",), name=None):
    """The path of a program built from `sources`, each a Path or source text. It may include "host.h"."""
    key = hashlib.sha256(repr((sources, flags, libraries, name)).encode()).hexdigest()[:16]
    folder = shared_folder() / "programs" / key
    name = name or (sources[0].stem if isinstance(sources[0], Path) else "host")
    linked = () if "-nostdlib" in flags else (*libraries, "-ldl", "-lm")

    def make(output):
        files = [
            source if isinstance(source, Path) else _saved(folder / f"{name}-{index}.c", source)
            for index, source in enumerate(sources)
        ]
        run([os.environ.get("CC", "cc"), *_FLAGS, *flags, *files, "-o", output, *linked])

    return made_once(folder / name, make)


def compile_library(*sources, flags=(), libraries=(), name="libtest.so"):
    return compile_c(*sources, flags=("-shared", "-fPIC", *flags), libraries=libraries, name=name)


def _saved(path, text):
    path.write_text(text)
    return path
