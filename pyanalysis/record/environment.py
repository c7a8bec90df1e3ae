"""The variables that put the layer into a program.

| Loader | Takes the layer from |
|---|---|
| ocl-icd 2.3 and later, Khronos's, pyopencl's | OPENCL_LAYERS |
| The CUDA toolkit's, old Khronos ones | OCL_ICD_FILENAMES, as a driver |
| ocl-icd 2.2 | the folder OCL_ICD_VENDORS, as a driver |
| None: the program links a driver itself | LD_PRELOAD |
"""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from pyanalysis import native
from pyanalysis.record import loaders

INJECTION_METHODS = ("auto", "layer", "icd", "preload")
VENDOR_ENTRY = "clprof.icd"
OUTPUT = "CLPROF_OUTPUT"

LISTS = ("OPENCL_LAYERS", "OCL_ICD_FILENAMES", "LD_PRELOAD")
_OURS = re.compile(r"(.*/)?libclprof(-preload)?\.so")

LayerOptions = Mapping[str, str | int | bool | None]
"""The layer's options by their names in `args`; None and False leave the default."""


def inherited() -> dict[str, str]:
    """The environment that this process was given. Under the C locale, Python has since changed LC_CTYPE."""
    environment = dict(os.environ)
    if "LC_CTYPE" in environment and os.access("/proc/self/environ", os.R_OK):
        given = re.search(rb"(?:^|\0)LC_CTYPE=([^\0]*)", Path("/proc/self/environ").read_bytes())
        del environment["LC_CTYPE"]
        environment |= {"LC_CTYPE": os.fsdecode(given[1])} if given else {}
    return environment


def is_ours(library: str) -> bool:
    return _OURS.fullmatch(library) is not None


def without_layer(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment`, less what an enclosing clprof has put in: two copies would log each call twice."""
    result = {name: value for name, value in environment.items() if name != OUTPUT}
    for name in LISTS:
        entries = result.get(name, "").split(":")
        if any(map(is_ours, entries)):
            result[name] = ":".join(entry for entry in entries if not is_ours(entry))
            if not result[name]:
                del result[name]
    return result


def option_variables(trace: Path, options: LayerOptions) -> dict[str, str]:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    variables = {
        f"CLPROF_{name.upper()}": "1" if value is True else str(value) for name, value in given.items()
    }
    return {OUTPUT: str(trace.absolute())} | variables


def injection_variables(
    method: str, environment: Mapping[str, str], scratch: Callable[[], Path]
) -> dict[str, str]:
    """What to set on top of `environment`. `scratch` gives a folder that outlasts the program, if needed."""
    library = _listable(native.library(native.PRELOAD if method == "preload" else native.LAYER), scratch)

    def joined(*entries: str | None) -> str:
        return ":".join(filter(None, entries))

    if method == "preload":
        # A sanitizer's runtime insists on being first.
        return {"LD_PRELOAD": joined(environment.get("LD_PRELOAD"), library)}
    variables = {}
    if method in ("auto", "layer"):
        variables["OPENCL_LAYERS"] = joined(library, environment.get("OPENCL_LAYERS"))
    if method == "icd" or (method == "auto" and not _names_one_driver(environment)):
        variables["OCL_ICD_FILENAMES"] = joined(library, environment.get("OCL_ICD_FILENAMES"))
    if method == "icd" or (method == "auto" and _loader_reads_only_vendors(environment)):
        variables["OCL_ICD_VENDORS"] = _vendors_folder(library, environment, scratch())
    return variables


def _listable(library: Path, scratch: Callable[[], Path]) -> str:
    """A path to `library` that survives in a list, which is cut at colons and, for LD_PRELOAD, at spaces."""
    if not re.search(r"[: ]", str(library)):
        return str(library)
    link = scratch() / "lib"
    link.unlink(missing_ok=True)
    link.symlink_to(library.parent)
    return str(link / library.name)


def _names_one_driver(environment: Mapping[str, str]) -> bool:
    """Only ocl-icd takes that form of OCL_ICD_VENDORS, and 2.3.5 drops the driver if it is offered others."""
    chosen = environment.get("OCL_ICD_VENDORS")
    return bool(chosen and not Path(chosen).is_dir() and not environment.get("OCL_ICD_FILENAMES"))


def _loader_reads_only_vendors(environment: Mapping[str, str]) -> bool:
    # Conda's loader has a vendors folder of its own, which OCL_ICD_VENDORS would hide.
    if (
        "CONDA_PREFIX" in environment
        and Path(environment["CONDA_PREFIX"], "lib", loaders.LOADER_NAME).exists()
    ):
        return False
    found = loaders.installed(environment)[:1]
    return any(one.reads_vendors and not (one.reads_layers or one.reads_filenames) for one in found)


def _vendors_folder(library: str, environment: Mapping[str, str], parent: Path) -> str:
    entries = {
        name: driver for name, driver in loaders.vendor_entries(environment).items() if not is_ours(driver)
    }
    folder = parent / "vendors"
    folder.mkdir(exist_ok=True)
    for name, driver in (entries | {VENDOR_ENTRY: library}).items():
        (folder / name).write_bytes(os.fsencode(driver) + b"\n")
    # NVIDIA's loader joins the names without a slash.
    return f"{folder}/"
