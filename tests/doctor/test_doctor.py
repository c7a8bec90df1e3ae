"""`clprof doctor` reports what it has tried."""

import re

from tests.support import ROOT, clprof, drivers


def section(text, heading):
    (found,) = [part for part in text.split("\n\n") if heading in part.partition("\n")[0]]
    return " ".join(found.split())


def test_doctor_tells_the_injection_methods_of_each_loader_and_tries_replay(tmp_path, each_platform):
    loader = drivers.nvidia_loader() if each_platform == "pocl" else None
    shown = clprof("doctor", cwd=tmp_path, env={"LD_LIBRARY_PATH": loader.parent} if loader else {}).stdout
    if loader:
        assert "auto works, layer does not, icd works, preload works" in section(shown, str(loader.resolve()))
        assert "No hardware counters" in section(shown, "(Portable")
    assert "auto works, layer works" in section(shown, "pyopencl/.libs")
    device = section(shown, "(Portable" if loader else "(NVIDIA")
    assert "recording works timing works replay works per line works" in device
    assert not list(tmp_path.iterdir())


def test_doctor_fails_in_one_sentence_without_a_device():
    result = clprof("doctor", env=drivers.only("none"), status=1)
    assert "platforms  none" in result.stdout
    assert result.stderr.count("\n") == 1


def test_doctor_fails_where_recording_works_and_replay_does_not(tmp_path):
    crash = "import os, sys\nif 'pyanalysis.worker.server' in sys.orig_argv: os.abort()"
    (tmp_path / "sitecustomize.py").write_text(crash)
    result = clprof("doctor", env={"PYTHONPATH": f"{tmp_path}:{ROOT}"}, status=1)
    assert re.search("recording works .* replay no: .*SIGABRT", section(result.stdout, "(Portable"))
    assert "replay does not work on" in result.stderr


def test_doctor_blames_a_package_that_does_not_load_rather_than_a_missing_device(tmp_path):
    (tmp_path / "pyopencl.py").write_text("raise ImportError('built for another numpy')")
    result = clprof("doctor", env={"PYTHONPATH": f"{tmp_path}:{ROOT}"}, status=1)
    assert "built for another numpy" in result.stderr
    assert result.stderr.count("\n") == 1


def test_doctor_names_a_pyopencl_that_is_older_than_the_project_allows(tmp_path):
    from pyanalysis.device.devices import MIN_PYOPENCL

    assert f'"pyopencl>={".".join(map(str, MIN_PYOPENCL))}"' in (ROOT / "pyproject.toml").read_text()
    older = "import pyopencl as cl\ncl.VERSION, cl.VERSION_TEXT = (2025, 2, 7), '2025.2.7'"
    (tmp_path / "sitecustomize.py").write_text(older)
    result = clprof("doctor", env={"PYTHONPATH": f"{tmp_path}:{ROOT}"}, status=1)
    assert "pyopencl 2025.2.7 is too old" in result.stderr
    assert result.stderr.count("\n") == 1
