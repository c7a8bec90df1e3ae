"""The package as users get it: installed outside the checkout, and its demo."""

import json
import re
import shutil
import sys
import sysconfig
import tarfile
import venv
import zipfile

import pytest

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
    folder = tmp_path_factory.mktemp("wheel")
    run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, f"git+file://{repository}"], env=OUTSIDE, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The `clprof` of a new virtual environment, which borrows its dependencies from this one."""
    home = tmp_path_factory.mktemp("installed") / "with space"
    venv.create(home, symlinks=True)
    run([*PIP, "--python", home / "bin" / "python", "install", *OFFLINE, wheel], env=OUTSIDE)
    borrowed = [path for path in sys.path if path.endswith("-packages")]
    packages = sysconfig.get_path("purelib", vars={"base": home})
    (home / packages / "borrowed.pth").write_text("\n".join(borrowed))
    return home / "bin" / "clprof"


def test_wheel_from_a_git_url_has_a_platform_tag_and_every_file(wheel, repository):
    assert re.fullmatch(r"clprof-[\d.]+-py3-none-linux_\w+\.whl", wheel.name)
    names = set(zipfile.ZipFile(wheel).namelist())
    sources = set(run(["git", "ls-files", "pyanalysis"], cwd=repository).stdout.splitlines())
    libraries = {f"pyanalysis/_native/libclprof{part}.so" for part in ("", "-preload", "-analysis")}
    assert sources | libraries <= names
    assert all(name.startswith(("pyanalysis/", "clprof-")) for name in names)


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
