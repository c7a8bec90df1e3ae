"""`clprof doctor` reports what it has tried."""

from tests.support import clprof, drivers


def section(text, heading):
    (found,) = [part for part in text.split("\n\n") if heading in part.splitlines()[0]]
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
