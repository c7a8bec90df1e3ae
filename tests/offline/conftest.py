"""The compilers that `make test` installs, and no others."""

import os
import shutil

import pytest

from tests.support import drivers


@pytest.fixture(scope="module", autouse=True)
def compilers(tmp_path_factory):
    """comgr is found through ROCM_PATH, and ocloc on PATH."""
    ocloc, folder = drivers.ocloc(), tmp_path_factory.mktemp("bin")
    libraries = next(ocloc.parents[1].glob("lib/*/libocloc.so")).parent
    # Only ocloc may see these libraries.
    (folder / "ocloc").write_text(f'#!/bin/sh\nLD_LIBRARY_PATH="{libraries}" exec "{ocloc}" "$@"\n')
    (folder / "ocloc").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROCM_PATH", str(drivers.comgr().parents[1]))
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture
def no_compilers(tmp_path, monkeypatch):
    folders = [folder for folder in os.get_exec_path() if not shutil.which("ocloc", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
