"""Rewrite and build every kernel that Debian's darktable, CLBlast and hashcat ship. Wanted: 99% of each.

    python -m benchmarks.rewrite_corpus [darktable] [clblast] [hashcat] [--darktable-kernels FOLDER]

darktable need not be installed: `apt-get download darktable`, unpack it with `dpkg -x`, and name its
usr/share/darktable/kernels. It takes about 20 minutes.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pyopencl as cl

import pyanalysis
from benchmarks.running import CLPROF, run
from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.program import instrument
from pyanalysis.opencl.program import BuildError

WANTED_SHARE = 0.99
WORK_GROUP_SIZE = 64

HASHCAT = Path("/usr/share/hashcat/OpenCL")
HASHCAT_MODES = """
    00000_a3-optimized 00100_a0-pure 00400-pure 00500-optimized 00900_a1-optimized 01000_a0-optimized
    01400_a3-pure 01500_a3-pure 01700_a1-pure 01800-pure 02100-pure 03200-pure 05500_a3-optimized
    06000_a0-pure 07500_a0-optimized 10900-pure 11600-pure 13400-pure 17400_a3-optimized 22000-pure
"""
HASHCAT_DEFINITIONS = f"""
    KERNEL_STATIC INCLUDE_PATH={HASHCAT} XM2S(x)=#x M2S(x)=XM2S(x) LOCAL_MEM_TYPE=1 VENDOR_ID=64 CUDA_ARCH=0
    VECT_SIZE=1 DEVICE_TYPE=2 DGST_R0=0 DGST_R1=3 DGST_R2=2 DGST_R3=1 DGST_ELEM=4 ATTACK_EXEC=11
    ATTACK_KERN=3 ATTACK_MODE=3 FIXED_LOCAL_SIZE=8 DESCRYPT_SALT=0 _unroll
"""

# CLBlast joins its sources at run time. Filling its cache builds most routines in four precisions. The rest
# are built by a call with no data, which they then refuse; `f` marks a float among the arguments.
CLBLAST_HOST = """
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p
import pyopencl
queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
library = CDLL("libclblast.so.1")
library.CLBlastFillCache(c_void_p(queue.device.int_ptr))
for name, signature in {
    "had": ".f......f...", "im2col": "." * 16, "col2im": "." * 16, "convgemm": "." * 20, "trsv": "." * 11,
    "gemmBatched": "." * 18, "gemmStridedBatched": "......f........f.....",
}.items():
    zeros = [c_float() if mark == "f" else c_size_t() for mark in signature]
    library["CLBlastS" + name](*zeros, byref(c_void_p(queue.int_ptr)), None)
# TRSM builds its inversion kernels only for a real problem: row-major, left, upper, as it is, 16 by 16.
matrix = pyopencl.Buffer(queue.context, pyopencl.mem_flags.READ_WRITE, 1024)
operand = [c_void_p(matrix.int_ptr), c_size_t(0), c_size_t(16)]
shape = map(c_size_t, (101, 141, 121, 111, 131, 16, 16))
library.CLBlastStrsm(*shape, c_float(1), *operand, *operand, byref(c_void_p(queue.int_ptr)), None)
queue.finish()
"""


def darktable(folder: Path) -> Iterator[TranslationUnit]:
    for path in sorted(folder.glob("*.cl")):
        yield TranslationUnit(path.read_bytes(), f"-cl-fast-relaxed-math -DUNKNOWN=1 -I{folder}", path.name)


def hashcat() -> Iterator[TranslationUnit]:
    for mode in HASHCAT_MODES.split():
        definitions = [*HASHCAT_DEFINITIONS.split(), f"KERN_TYPE={int(mode[:5])}"]
        path = HASHCAT / f"m{mode}.cl"
        yield TranslationUnit(path.read_bytes(), " -D".join(["-cl-std=CL1.2", *definitions]), path.name)


def clblast() -> Iterator[TranslationUnit]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "trace")
        run([*CLPROF, "record", "-o", path, "--", sys.executable, "-c", CLBLAST_HOST])
        trace = pyanalysis.open(path)
        builds = trace.table("builds").select(["code", "options"]).to_pylist()
        for number, (code, options) in enumerate(dict.fromkeys(tuple(row.values()) for row in builds)):
            yield TranslationUnit(trace.blobs.read(code), options.decode(), f"program {number}")


def try_corpus(compiler: Compiler, name: str, units: Iterator[TranslationUnit]) -> bool:
    """A kernel that several programs share is tried in the first of each precision."""
    tried: set[tuple[str, bytes]] = set()
    built, slowest = 0, 0.0
    for unit in units:
        try:
            program = compiler.build([(unit.source, [unit.options])])
        except BuildError:
            print(f"{name}: {unit.name} does not build as it is, and is left out", flush=True)
            continue
        print(f"{name}: {unit.name}, {len(program.all_kernels())} kernels", file=sys.stderr, flush=True)
        variant = unit.source.partition(b"\n")[0] if name == "clblast" else unit.name.encode()
        for kernel in (one.function_name for one in program.all_kernels()):
            if (kernel, variant) in tried:
                continue
            tried.add((kernel, variant))
            start = time.perf_counter()
            try:
                instrument(compiler, [unit], kernel, WORK_GROUP_SIZE)
                built += 1
            except RewriteError as error:
                print(f"{name}: {kernel}: {error.file}:{error.line}: {error.reason}", flush=True)
            slowest = max(slowest, time.perf_counter() - start)
    print(
        f"{name}: {built} of {len(tried)} kernels rewrite and build; the slowest took {slowest:.1f} s",
        flush=True,
    )
    return bool(tried) and built >= WANTED_SHARE * len(tried)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="*", default=["darktable", "clblast", "hashcat"])
    parser.add_argument("--darktable-kernels", type=Path, default=Path("/usr/share/darktable/kernels"))
    args = parser.parse_args()
    corpora = {
        "darktable": darktable(args.darktable_kernels),
        "clblast": clblast(),
        "hashcat": hashcat(),
    }
    if unknown := set(args.corpora) - corpora.keys():
        parser.error(f"no corpus is called {unknown.pop()}")
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    print(queue.device.name)
    results = [try_corpus(Compiler(queue), name, corpora[name]) for name in args.corpora]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
