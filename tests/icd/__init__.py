"""The test ICD: PoCL behind a driver of our own, which misbehaves on request and offers what PoCL lacks.

It always has OpenGL, EGL and VA-API sharing, semaphores, Arm's imports and SVM, unified SVM and
`clAnswerTEST`; hosts reach its fake OpenGL through "test_icd.h". Its twists are:

    refuse-profiling    queues with CL_QUEUE_PROFILING_ENABLE cannot be made
    drifting-clock      event times are far off and run 200 ppm fast; the host timer disagrees with them
    zero-times, constant-times, reversed-times
    stated-times        a launch takes a µs for each work-item, times the last 4-byte argument that was set;
                        any other command takes 1 µs. clprof believes no more than a second.
    two-platforms       a second platform, with no device, has extension functions of its own
    rocm                devices have ROCm's names, PCI addresses and group limit
    radeonsi            devices are RDNA 2 cards under rusticl, with UUIDs and waves of 64
"""

from pathlib import Path

from tests.support import compile_library, drivers

FOLDER = Path(__file__).parent
HOST_FLAGS = (f"-I{FOLDER}",)
"""Lets a host include "test_icd.h"."""


def environment(*twists):
    """Variables under which the test ICD is the only driver."""
    library = compile_library(*sorted(FOLDER.glob("*.c")), flags=("-Wl,-Bsymbolic",), name="libtest-icd.so")
    pocl = drivers.installed_driver("pocl")
    chosen = {"TEST_ICD_TWISTS": ",".join(twists), "TEST_ICD_POCL": pocl}
    return drivers.only("test-icd", library) | drivers.choosing("Test ICD") | chosen
