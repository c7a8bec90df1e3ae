"""One build, one private set of caches and one known OpenCL driver for the whole test run."""

import compileall
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import ROOT, drivers, opencl_device

LONGEST_FILES = (
    "findings/test_cpu_faults.py",
    "record/test_package.py",
    "layer/test_sanitizers.py",
    "sections/test_cpu_samples.py",
    "sections/test_results.py",
    "replay/test_try.py",
    "tuning/test_tune.py",
    "replay/test_selection.py",
    "cases/test_includes.py",
    "record/test_real_programs.py",
    "test_walkthrough.py",
    "tuning/test_space.py",
    "transform/test_generated_kernels.py",
)
"""Workers take these first, so that none is left with a long file while the others idle."""


def pytest_addoption(parser):
    parser.addoption("--no-build", action="store_true", help="use the native libraries as they are")


def pytest_configure(config):
    # A shell's background jobs and nohup ignore these, and the tests' programs would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    # Workers inherit the rest from the process that starts them.
    if hasattr(config, "workerinput"):
        return
    # Or xdist would start with the files that have most tests, and end with some of the longest.
    config.option.loadscopereorder = False
    shared = Path(tempfile.mkdtemp(prefix="clprof-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(shared, ignore_errors=True))
    _isolate(shared)
    # Tests start clprof hundreds of times, and the environment may forbid it to keep its bytecode.
    compileall.compile_dir(ROOT / "pyanalysis", quiet=2)
    if not config.getoption("--no-build"):
        _build()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        places = {ROOT / "tests" / name: place for place, name in enumerate(LONGEST_FILES)}
        items.sort(key=lambda item: places.get(item.path, len(places)))


def _isolate(shared):
    for name in list(os.environ):
        if name.startswith("CLPROF_") or name == "OPENCL_LAYERS":
            del os.environ[name]
    os.environ["TEST_SHARED_FOLDER"] = str(shared)
    os.environ["XDG_CACHE_HOME"] = str(shared / "cache")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    os.environ["OCL_ICD_VENDORS"] = drivers.vendors_folder(
        "default", drivers.installed_driver("pocl"), drivers.installed_driver("nvidia")
    )
    os.environ |= drivers.choosing(drivers.POCL)


def _build():
    built = subprocess.run([sys.executable, "build.py"], cwd=ROOT, capture_output=True, text=True)
    if built.returncode:
        raise pytest.UsageError(f"build.py failed:\n{built.stdout}{built.stderr}")


def _choose_platform(item):
    on_gpu = item.get_closest_marker("gpu") is not None
    if on_gpu and not drivers.has_nvidia_driver():
        pytest.skip("needs an NVIDIA GPU")
    os.environ |= drivers.choosing(drivers.NVIDIA if on_gpu else drivers.POCL)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # A hook rather than a fixture, so that fixtures of any scope see the choice.
    _choose_platform(item)


def _forbid_skip(report):
    if os.environ.get("CI") and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"Only GPU tests may be skipped in CI: {report.longrepr}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if not item.get_closest_marker("gpu"):
        _forbid_skip(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    _forbid_skip(report)
    return report


@pytest.fixture(scope="session", params=["pocl", pytest.param("nvidia", marks=pytest.mark.gpu)])
def each_platform(request):
    """Repeats a test, and any fixture that asks for this one, on PoCL and on an NVIDIA GPU."""
    return request.param


@pytest.fixture(scope="session")
def current_pocl():
    """The environment of a machine whose only device is another than the tests' own."""
    return drivers.only("pocl7", drivers.current_pocl())


@pytest.fixture
def device():
    return opencl_device()


@pytest.fixture
def trace(tmp_path):
    """Where a test may record."""
    return tmp_path / "trace"
