import pwd
from pathlib import Path

import pytest

from pyanalysis.cache import cache_folder
from tests.support import clprof


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"XDG_CACHE_HOME": "/fast", "HOME": "/home/me"}, "/fast/clprof"),
        ({"XDG_CACHE_HOME": "relative", "HOME": "/home/me"}, "/home/me/.cache/clprof"),
        ({"HOME": "relative"}, "/.cache/clprof"),
        ({}, "/.cache/clprof"),
    ],
)
def test_cache_is_never_under_the_current_folder(monkeypatch, variables, expected):
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.setattr("os.environ", variables)
    assert cache_folder() == Path(expected)


def test_env_names_the_way_out_of_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    result = clprof("env", "--inject", "icd", env={"XDG_CACHE_HOME": tmp_path / "file"}, status=1)
    assert "XDG_CACHE_HOME" in result.stderr
