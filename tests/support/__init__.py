"""What tests of every area share: running programs, building C hosts and finding OpenCL devices."""

from tests.support.compiling import compile_c, compile_library
from tests.support.drivers import opencl_device
from tests.support.running import CLPROF, DATA, ROOT, clprof, json_report, python, record, run, started

__all__ = [
    "CLPROF",
    "DATA",
    "ROOT",
    "clprof",
    "compile_c",
    "compile_library",
    "json_report",
    "opencl_device",
    "python",
    "record",
    "run",
    "started",
]
