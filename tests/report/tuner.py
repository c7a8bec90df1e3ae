"""A tuner's run, made up: many builds of one kernel, which mostly differ in the last of their 16 options."""

import re
from dataclasses import replace

import pyanalysis
from tests.report.made_up import MadeUpProcess

BUILDS = 14
NAMES = (*(f"TILE_{letter}" for letter in "ABCDEFGHIJKL"), "UNROLL", "VECTOR", "WIDTH", "WRAP")


def options_of(build):
    values = [build // 7 * 16] * 12 + [build >> bit & 1 for bit in range(4)]
    return [f"{name}={value}" for name, value in zip(NAMES, values, strict=True)]


def builds_that_fit(label):
    words = set(re.findall(r"\w+=\d+", label))
    return [build for build in range(BUILDS) if words <= set(options_of(build))]


def profiled_tuner(folder, pipeline):
    """Build n takes 100 - n µs. All have one real kernel's profile, and so one place on the roofline."""
    process = MadeUpProcess(folder)
    for build in range(BUILDS):
        options = " ".join(f"-D{word}" for word in options_of(build)).encode()
        process.launch(process.shape(process.kernel("Xgemm", options=options)), (100 - build) * 1000)
    report = pyanalysis.analyse(process.finish())
    real = next(one for one in pyanalysis.analyse(pipeline).profiles if one.kernel == "naive")
    real = replace(real, machine_code=(), occupancy_advice=None)
    profiles = (
        replace(real, kernel=one.name, kernel_id=one.id, shape=one.shapes[0], launch_index=build)
        for build, one in enumerate(report.kernels)
    )
    return replace(report, profiles=tuple(profiles))
