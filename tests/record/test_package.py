"""The package as users get it: installed outside the checkout, and its demo."""

import io
import json
import platform
import re
import shutil
import sys
import sysconfig
import tarfile
import venv
import zipfile

import pytest
from elftools.elf.elffile import ELFFile

from pyanalysis import native
from tests.support import ROOT, clprof, drivers, run

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir")
OUTSIDE = {"PYTHONPATH": None}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own, with nothing built in it."""
    folder = tmp_path_factory.mktemp("repository")
    patterns = [line.strip("/") for line in (ROOT / ".gitignore").read_text().split()]
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".git", "_native", *patterns), dirs_exist_ok=True
    )
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for words in (["init"], ["add", "--all"], [*identity, "commit", "--message", "all"]):
        run(["git", *words], cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """As `make dist` builds it, but from a git URL and with this environment's packages."""
    folder = tmp_path_factory.mktemp("wheel")
    command = [ROOT / "tools/make-wheel", sys.executable, drivers.zig(), folder, *OFFLINE]
    run([*command, f"git+file://{repository}"], env=OUTSIDE, cwd=folder, timeout=500)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The `clprof` of a new virtual environment, which borrows its dependencies from this one."""
    home = tmp_path_factory.mktemp("installed") / "with space"
    venv.create(home, symlinks=True)
    run([*PIP, "--python", home / "bin" / "python", "install", *OFFLINE, wheel], env=OUTSIDE | {"PATH": ""})
    borrowed = [path for path in sys.path if path.endswith("-packages")]
    packages = sysconfig.get_path("purelib", vars={"base": home})
    (home / packages / "borrowed.pth").write_text("\n".join(borrowed))
    return home / "bin" / "clprof"


def test_wheel_has_every_file_and_bundles_no_library(wheel, repository):
    names = {one.filename for one in zipfile.ZipFile(wheel).infolist() if not one.is_dir()}
    sources = set(run(["git", "ls-files", "pyanalysis"], cwd=repository).stdout.splitlines())
    libraries = {f"pyanalysis/_native/libclprof{part}.so" for part in ("", "-preload", "-analysis")}
    assert {name for name in names if ".dist-info/" not in name} == sources | libraries


def test_wheel_is_tagged_for_the_glibc_that_the_readme_names_and_auditwheel_agrees(wheel):
    (minor,) = re.findall(r"wheel that needs only glibc 2\.(\d+)", (ROOT / "README.md").read_text())
    tag = f"manylinux_2_{minor}_{platform.machine()}"
    assert re.fullmatch(rf"clprof-[\d.]+-py3-none-(\w+\.)*{tag}(\.\w+)*\.whl", wheel.name)
    shown = " ".join(run([sys.executable, "-m", "auditwheel", "show", wheel]).stdout.split())
    assert f'consistent with the following platform tag: "{tag}"' in shown


@pytest.mark.parametrize("name", [native.LAYER, native.PRELOAD, native.ANALYSIS])
def test_no_library_of_the_wheel_or_the_checkout_has_a_run_path(wheel, name):
    packed = zipfile.ZipFile(wheel).read(f"pyanalysis/_native/{name}")
    for content in (packed, native.library(name).read_bytes()):
        dynamic = ELFFile(io.BytesIO(content)).get_section_by_name(".dynamic")
        assert not {tag.entry.d_tag for tag in dynamic.iter_tags()} & {"DT_RPATH", "DT_RUNPATH"}


def test_wheel_records_and_replays_with_no_compiler_on_the_path(installed, scale, trace, tmp_path):
    (tmp_path / "ld").symlink_to(shutil.which("ld"))  # PoCL links its kernels with it.
    variables = OUTSIDE | {"PATH": tmp_path}
    run([installed, "record", "--checkpoint", "-o", trace, "--", scale], env=variables)
    shown = run([installed, "replay", trace, "--sections", "timing,accesses"], env=variables).stdout
    assert re.match(r"scale, .*: identical", shown)
    assert "install a C compiler" in shown


def test_source_distribution_holds_all_that_the_build_reads(repository, tmp_path):
    script = f"from setuptools import build_meta; build_meta.build_sdist({str(tmp_path)!r})"
    run([sys.executable, "-c", script], cwd=repository, env=OUTSIDE)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    needed = run(["git", "ls-files", "layer", "pyanalysis", "*.py", "*.toml"], cwd=repository).stdout
    assert set(needed.splitlines()) <= names


def test_installed_demo_shows_a_slow_and_a_fixed_kernel_on_the_pocl_from_pypi(installed, tmp_path):
    variables = OUTSIDE | drivers.only("pypi-pocl", drivers.pypi_pocl()) | {"PYOPENCL_CTX": None}
    shown = run([installed, "demo"], cwd=tmp_path, env=variables).stdout
    assert str(installed.parents[1]) in shown
    assert "out[pixel]" in shown
    report = json.loads(run([installed, "report", "--format", "json"], cwd=tmp_path, env=variables).stdout)
    profiles = {profile["kernel"]: profile for profile in report["profiles"]}
    assert {profile["replay"]["status"] for profile in profiles.values()} == {"identical"}
    assert all(profile["throughput"]["peak_bytes_per_second"] for profile in profiles.values())
    # Each work-item of the slow kernel writes to a row of its own: 4 bytes of a 32-byte sector.
    assert profiles["blend_slow"]["coalescing"]["store_efficiency"] == 0.125
    assert profiles["blend_fixed"]["coalescing"]["store_efficiency"] == 1


def test_demo_runs_on_the_oldest_dependencies_that_are_allowed(tmp_path):
    variables = {"PYTHONPATH": f"{ROOT}:{drivers.oldest_dependencies()}"}
    clprof("demo", cwd=tmp_path, env=variables)
    report = json.loads(clprof("report", "--format", "json", cwd=tmp_path, env=variables).stdout)
    assert [one["replay"]["instrumented_status"] for one in report["profiles"]] == ["identical"] * 2
    assert all(one["time_by_line"] for one in report["profiles"])


def test_preload_works_from_a_folder_with_a_space(installed, scale, trace):
    result = run([installed, "record", "-o", trace, "--inject", "preload", "--", scale], env=OUTSIDE)
    assert "scale" in result.stderr
    assert "cannot be preloaded" not in result.stderr


def test_demo_says_how_to_get_a_device_where_there_is_none(tmp_path):
    result = clprof("demo", cwd=tmp_path, env=drivers.only("none"), status=1)
    assert result.stderr.count("\n") == 1
    assert "clprof[cpu]" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.gpu
def test_demo_runs_on_the_gpu(tmp_path):
    shown = clprof("demo", cwd=tmp_path).stdout
    assert "NVIDIA" in shown
    assert "blend_fixed" in shown
