"""Builds the native libraries: `python build.py`. Only what has changed is compiled again.

CC, CFLAGS and LDFLAGS are honoured. No OpenCL header or library is needed.
"""

import argparse
import fcntl
import json
import os
import shlex
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LAYER = ROOT / "layer"

COMPILE_FLAGS = shlex.split(
    "-std=c11 -D_GNU_SOURCE -O2 -g1 -fPIC -fvisibility=hidden -fno-strict-aliasing -fno-plt"
    " -ffunction-sections -fdata-sections -pthread -Wall -Wextra"
)
# Loaders close an ICD that has no platform, hence nodelete.
LINK_FLAGS = shlex.split("-pthread -Wl,--gc-sections,-z,nodelete,-z,now,-Bsymbolic")
LIBRARIES = ["dl", "m"]
EXPORTS = "{ global: cl*; local: *; };"


@dataclass(frozen=True)
class Toolchain:
    scratch: Path
    extra_flags: Sequence[str]

    @property
    def compiler(self) -> list[str]:
        return shlex.split(os.environ.get("CC") or "cc")

    @property
    def linker(self) -> list[str]:
        return [*self.compiler, "-shared"]

    def object_of(self, source: Path) -> Path:
        return self.scratch / "objects" / f"{source.parent.name}-{source.stem}.o"

    def command(self, source: Path) -> list[str]:
        flags = [*COMPILE_FLAGS, *shlex.split(os.environ.get("CFLAGS", "")), *self.extra_flags]
        if source.name == "entries.c":  # thousands of jumps, which need no more
            flags += (
                ["-fno-sanitize=all", "-g0"]
                if self.extra_flags
                else ["-O1", "-foptimize-sibling-calls", "-g0"]
            )
        paths = [f"-I{LAYER}", f"-I{self.scratch}", "-c", str(source), "-o", str(self.object_of(source))]
        return [*self.compiler, *flags, *paths]


def _run(command: Sequence[str]) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise SystemExit(
            f"build.py: {command[0]} was not found. Install a C compiler, or name one in CC."
        ) from None
    sys.stderr.write(done.stdout + done.stderr)
    if done.returncode:
        raise SystemExit(f"build.py: this failed: {shlex.join(command)}")


def _update(path: Path, text: str) -> Path:
    """Leaves an unchanged file alone, so that what depends on it is not built again."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def _is_stale(target: Path, inputs: Iterable[Path]) -> bool:
    built = target.stat().st_mtime_ns if target.exists() else 0
    return any(not path.exists() or path.stat().st_mtime_ns > built for path in inputs)


def _generate(folder: Path) -> None:
    stamp = folder / "stamp"
    definitions = (*ROOT.glob("pyanalysis/trace/schema/*.py"), *ROOT.glob("pyanalysis/opencl/*.*"))
    inputs = [*LAYER.rglob("*.py"), LAYER / "track", *definitions]
    if not _is_stale(stamp, inputs):
        return
    sys.path.insert(0, str(ROOT))
    from layer.api import declarations
    from layer.entry import trampolines, wrappers
    from layer.log import tables

    files = {
        "api/types.h": declarations.types_header,
        "api/dispatch.h": declarations.dispatch_header,
        "api/names.c": declarations.names_source,
        "log/tables.h": tables.tables_header,
        "log/tables.c": tables.tables_source,
        "entry/entries.c": trampolines.entries_source,
        "entry/exports.c": trampolines.exports_source,
        "entry/wrappers.c": wrappers.wrappers_source,
    }
    for name, lines in files.items():
        _update(folder / name, "\n".join(lines()) + "\n")
    stamp.touch()


def _compile(toolchain: Toolchain, source: Path) -> None:
    target, command = toolchain.object_of(source), toolchain.command(source)
    recipe, depends = _update(target.with_suffix(".command"), shlex.join(command)), target.with_suffix(".d")
    headers = shlex.split(depends.read_text().replace("\\\n", " "))[1:] if depends.exists() else [depends]
    if _is_stale(target, [recipe, source, *map(Path, headers)]):
        _run([*command, "-MMD", "-MF", str(depends)])


def _link_by_cffi(toolchain: Toolchain, objects: Sequence[str], flags: Sequence[str], target: Path) -> None:
    """The version script hides cffi's module, and the linker then drops it: no Python symbol is left."""
    import cffi

    # Python's own command may hold a run path, by which the layer would search Python's folder for drivers.
    os.environ["LDSHARED"] = shlex.join(toolchain.linker)
    builder = cffi.FFI()
    builder.set_source(
        "libclprof",
        "",
        extra_objects=objects,
        libraries=LIBRARIES,
        extra_compile_args=["-ffunction-sections", "-fdata-sections", "-w"],
        extra_link_args=flags,
    )
    try:
        Path(builder.compile(tmpdir=str(toolchain.scratch / "cffi"), target=target.name)).replace(target)
    except cffi.VerificationError as error:
        raise SystemExit(f"build.py: {target.name} could not be linked: {error}") from None


def _link(toolchain: Toolchain, sources: Sequence[Path], target: Path, exports: str | None) -> None:
    objects = [str(toolchain.object_of(source)) for source in sources]
    given = [*toolchain.extra_flags, *shlex.split(os.environ.get("LDFLAGS", ""))]
    flags = [*LINK_FLAGS, *given, f"-Wl,-soname,{target.name}"]
    if exports:
        flags.append(f"-Wl,--version-script={_update(toolchain.scratch / 'exports.map', exports)}")
    command = [*toolchain.linker, *objects, *flags]
    recipe = _update(toolchain.scratch / f"{target.name}.command", shlex.join(command))
    if not _is_stale(target, [recipe, *map(Path, objects)]):
        return
    # A program may have the old file mapped, so it is replaced, not written over.
    draft = toolchain.scratch / target.name
    if target.name == "libclprof.so" and Path(sysconfig.get_path("include"), "Python.h").exists():
        _link_by_cffi(toolchain, objects, flags, draft)
    else:
        libraries = [f"-l{name}" for name in LIBRARIES]
        _run([*command, *libraries, "-o", str(draft)])
    if not toolchain.extra_flags:  # loaders skip a layer with an undefined symbol, and say nothing
        _run([sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", str(draft)])
    staged = target.with_name(f".{target.name}")
    staged.write_bytes(draft.read_bytes())
    staged.chmod(0o755)
    staged.replace(target)


def _write_commands(toolchain: Toolchain, sources: Iterable[Path]) -> None:
    entries = [{"directory": str(ROOT), "file": str(s), "arguments": toolchain.command(s)} for s in sources]
    _update(toolchain.scratch / "compile_commands.json", json.dumps(entries, indent=1))


def build(output: Path | None = None, flags: Sequence[str] = ()) -> None:
    """Build into `output`. `flags` go to both the compiler and the linker."""
    output = (output or ROOT / "pyanalysis/_native").absolute()
    toolchain = Toolchain((output if flags else ROOT) / "_build", flags)
    generated = toolchain.scratch / "generated"
    preload = [LAYER / "entry/preload.c", generated / "entry/exports.c", generated / "api/names.c"]
    layer = [
        generated / f"{name}.c" for name in ("entry/wrappers", "entry/entries", "log/tables", "api/names")
    ]
    layer += sorted(set(LAYER.rglob("*.c")) - set(preload))
    analysis = sorted(ROOT.glob("pyanalysis/**/*.c"))
    sources = list(dict.fromkeys([*layer, *preload, *analysis]))
    for folder in (output, generated):
        folder.mkdir(parents=True, exist_ok=True)
    with (toolchain.scratch / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _generate(generated)
        _write_commands(toolchain, (source for source in sources if generated not in source.parents))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for job in [pool.submit(_compile, toolchain, source) for source in sources]:
                job.result()
        _link(toolchain, layer, output / "libclprof.so", EXPORTS)
        _link(toolchain, preload, output / "libclprof-preload.so", EXPORTS)
        _link(toolchain, analysis, output / "libclprof-analysis.so", None)


def main() -> None:
    if __spec__ is not None:
        sys.exit(
            "This is clprof's build.py, which hides the `build` package here. "
            "For a wheel run `pip wheel .` or `pyproject-build`; for the libraries, `python build.py`."
        )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-o", "--output", type=Path, help="the libraries' folder (default: pyanalysis/_native)"
    )
    parser.add_argument("--sanitize", metavar="LIST", help="such as address,undefined or thread; needs -o")
    args = parser.parse_args()
    if args.sanitize and not args.output:
        parser.error("--sanitize needs -o, since ordinary programs cannot load such a build")
    sanitizing = [f"-fsanitize={args.sanitize}", "-fno-sanitize-recover=all", "-O0"]
    build(args.output, sanitizing if args.sanitize else ())


if __name__ == "__main__":
    main()
