"""Files and folders appear whole or not at all."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from pyanalysis import atomic


def tree(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_text() for path in root.rglob("*")}


@pytest.fixture
def results(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/old").write_text("old")
    return tmp_path / "results"


def test_a_file_is_private_unless_a_mode_is_given_which_the_umask_does_not_narrow(tmp_path):
    umask = os.umask(0o027)
    try:
        atomic.write_file(tmp_path / "private", b"")
        atomic.write_file(tmp_path / "shared", b"", 0o644)
        with atomic.replacing_file(tmp_path / "plain", None):
            pass
    finally:
        os.umask(umask)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {"private": 0o600, "shared": 0o644, "plain": 0o640}


def test_an_interrupted_write_keeps_the_old_file_and_leaves_no_draft(results):
    with suppress(KeyboardInterrupt), atomic.replacing_file(results / "old") as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert tree(results) == {"old": "old"}


def test_a_link_is_replaced_and_its_target_is_left_alone(results):
    (results / "link").symlink_to("old")
    atomic.write_file(results / "link", b"new")
    assert tree(results) == {"old": "old", "link": "new"}


def test_an_error_names_the_file_and_not_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        atomic.write_file(tmp_path / "missing/file", b"")
    assert raised.value.filename == str(tmp_path / "missing/file")


def test_a_private_folder_takes_the_place_of_the_old_one(tmp_path, results):
    with atomic.replacing_folder(results) as draft:
        (draft / "new").write_text("new")
        assert tree(results) == {"old": "old"}
    assert tree(tmp_path) == {"results": False, "results/new": "new"}
    assert results.stat().st_mode & 0o777 == 0o700


def test_an_interrupted_block_keeps_the_old_folder_and_leaves_no_draft(tmp_path, results):
    with suppress(KeyboardInterrupt), atomic.replacing_folder(results) as draft:
        (draft / "new").write_text("new")
        raise KeyboardInterrupt
    assert tree(tmp_path) == {"results": False, "results/old": "old"}


def test_the_old_folder_is_restored_if_the_swap_fails(tmp_path, results):
    with pytest.raises(FileNotFoundError), atomic.replacing_folder(results) as draft:
        draft.rmdir()
    assert tree(tmp_path) == {"results": False, "results/old": "old"}


def test_a_folder_that_may_not_be_overwritten_stays(tmp_path, results):
    with (
        pytest.raises(OSError, match="not empty"),
        atomic.replacing_folder(results, overwrite=False) as draft,
    ):
        (draft / "new").write_text("new")
    assert tree(tmp_path) == {"results": False, "results/old": "old"}


def test_an_empty_working_folder_is_filled_in_place(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with atomic.replacing_folder(Path()) as draft:
        (draft / "new").write_text("new")
    assert Path("new").read_text() == "new"
    assert tree(tmp_path) == {"here": False, "here/new": "new"}


def test_an_empty_folder_is_empty_again_if_filling_it_fails(tmp_path, monkeypatch):
    def move_until_full(entry, folder):
        (folder / entry.name).write_text("part")
        raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "move", move_until_full)
    (tmp_path / "volume").mkdir()
    with pytest.raises(OSError, match="No space"), atomic.replacing_folder(tmp_path / "volume") as draft:
        (draft / "new").touch()
    assert tree(tmp_path) == {"volume": False}
