"""`clprof env`, `register` and `unregister`."""

import os
import shlex
import shutil
import stat
from pathlib import Path

import pytest

import pyanalysis
from tests.support import CLPROF, clprof, drivers, python, record, run


def launches(trace):
    return pyanalysis.open(trace).commands["kind"].to_pylist().count("launch")


@pytest.fixture
def vendors(tmp_path):
    folder = tmp_path / "vendors"
    folder.mkdir()
    (folder / "pocl.icd").write_text(drivers.installed_driver("pocl"))
    return folder


@pytest.mark.parametrize("method", ["auto", "icd", "preload"])
def test_job_script_records_with_the_printed_variables_even_if_it_sets_them_twice(tmp_path, scale, method):
    trace = tmp_path / "it's a $trace"
    setup = f'eval "$({shlex.join([*CLPROF, "env", "-o", str(trace), "--inject", method])})"'
    assert run(["sh", "-c", f"{setup}; {setup}; cd /; {scale} 2; {scale} 3"]).stdout == "4\n8\n"
    assert launches(trace) == 5


def test_env_writes_nothing_and_passes_options_on(tmp_path):
    lines = clprof("env", "-o", "t", "-k", "a%", "--format", "systemd", cwd=tmp_path).stdout.splitlines()
    assert f'Environment="CLPROF_OUTPUT={tmp_path}/t"' in lines
    assert 'Environment="CLPROF_KERNEL=a%%"' in lines
    assert not list(tmp_path.iterdir())


def test_library_path_is_all_that_a_layer_variable_needs(trace, scale):
    library = clprof("env", "--library").stdout.removesuffix("\n")
    run([scale], env={"OPENCL_LAYERS": library, "CLPROF_OUTPUT": trace})
    assert launches(trace) == 3


def test_registered_layer_is_idle_until_asked_and_leaves_nothing_behind(tmp_path, vendors, scale):
    variables = {"OCL_ICD_VENDORS": f"{vendors}/"}
    clprof("register", env=variables)
    assert {stat.S_IMODE(path.stat().st_mode) for path in vendors.glob("*clprof*")} == {0o644}

    idle = run([scale], env=variables, cwd=tmp_path)
    assert (idle.stdout, idle.stderr, list(tmp_path.iterdir())) == ("8\n", "", [vendors])
    run([scale], env=variables | {"CLPROF_OUTPUT": tmp_path / "asked"})
    assert launches(tmp_path / "asked") == 3

    clprof("unregister", env=variables)
    assert [path.name for path in vendors.iterdir()] == ["pocl.icd"]
    assert "not registered" in clprof("unregister", "--vendors", vendors).stdout


@pytest.mark.parametrize("method", ["auto", "preload"])
def test_launcher_on_a_registered_machine_logs_each_call_once(trace, vendors, scale, method):
    clprof("register", "--vendors", vendors)
    record(trace, [scale], "--inject", method, env={"OCL_ICD_VENDORS": f"{vendors}/"})
    assert len(pyanalysis.open(trace).processes) == 1
    assert launches(trace) == 3


@pytest.mark.parametrize("verb", ["register", "unregister"])
def test_entry_of_the_same_name_that_is_not_ours_is_kept(vendors, verb):
    (vendors / "clprof.icd").write_text("libother.so\n")
    assert "not clprof's" in clprof(verb, "--vendors", vendors, status=1).stderr
    assert (vendors / "clprof.icd").read_text() == "libother.so\n"


def test_register_explains_a_folder_that_it_cannot_change():
    assert "cannot be changed" in clprof("register", "--vendors", "/proc/self/vendors", status=1).stderr


def test_setgid_program_ignores_the_variables(trace, tmp_path, vendors, scale):
    others = [65534] if os.geteuid() == 0 else [group for group in os.getgroups() if group != os.getgid()]
    if not others or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("needs a second group, and a file system that honours setgid")
    privileged = Path(shutil.copy(scale, tmp_path))
    os.chown(privileged, -1, others[0])
    privileged.chmod(0o2750)
    clprof("register", "--vendors", vendors)
    result = record(trace, [privileged], env={"OCL_ICD_VENDORS": f"{vendors}/"})
    assert result.stdout == "8\n"
    assert "setuid or setgid" in result.stderr
    assert pyanalysis.open(trace).processes == []


@pytest.mark.parametrize("form", ["entry", "library"])
def test_driver_chosen_by_its_own_name_is_still_found_by_pyopencl(trace, tmp_path, form):
    entry, library = tmp_path / "pocl.icd", drivers.installed_driver("pocl")
    entry.write_text(f"{library}\n")
    chosen = {"OCL_ICD_VENDORS": str(entry if form == "entry" else library), "OCL_ICD_FILENAMES": None}
    program = python("import pyopencl; print([one.name for one in pyopencl.get_platforms()])")
    assert record(trace, program, env=chosen).stdout == "['Portable Computing Language']\n"
    assert pyanalysis.open(trace).calls.num_rows
