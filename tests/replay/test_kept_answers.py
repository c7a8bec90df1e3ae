"""The cache of a driver's slow answers."""

import os

from pyanalysis.device import kept_answers


def answers_of(identity):
    return kept_answers.kept_answers("subject", identity, dict[str, int])


def test_only_the_latest_are_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(kept_answers, "MAX_FILES", 2)
    for number, identity in enumerate((b"a", b"b", b"c")):
        with answers_of(identity) as answers:
            answers["number"] = number
        for path in tmp_path.glob("clprof/subject/*"):
            os.utime(path, (0, path.stat().st_mtime - 60))
    for identity, expected in ((b"a", {}), (b"b", {"number": 1}), (b"c", {"number": 2})):
        with answers_of(identity) as answers:
            assert answers == expected
