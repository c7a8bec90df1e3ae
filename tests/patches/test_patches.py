"""A patch is against the user's own file, and `patch -p1` gives what that file should become."""

import pytest

from pyanalysis.patches.patch import copy_of, patch_for
from pyanalysis.rebuild.splices import Splice
from pyanalysis.trace.sources import RecordedUnit, Sources
from tests.support import run

KERNEL = b"kernel void k(global float *y) {\n\tfor (int j = 0; j < 4; j++)\n\t\ty[0] += j;\n}"
TUNED = KERNEL.replace(b"*y", b"*restrict y").replace(b"for", b"#pragma unroll 4\n\tfor")
BOM = b"\xef\xbb\xbf"


def patch_of(folder, source):
    def before(word, text):
        return Splice(0, None, source.index(word), source.index(word), text)

    splices = [before(b"y)", b"restrict "), before(b"for", b"#pragma unroll 4\n\t")]
    kernel = Splice(0, None, source.index(b"kernel void"), source.rindex(b"}") + 1, b"")
    return patch_for(Sources((RecordedUnit(source, b"", {}, {}),), None, bytes(folder)), splices, kernel, [])


def crlf(text):
    return text.replace(b"\n", b"\r\n")


def rows(text):
    return b"const char *source =\n" + b"".join(b'  "%s\\n"\n' % line for line in text.split(b"\n")) + b";\n"


@pytest.mark.parametrize(
    ("name", "source", "before", "after"),
    [
        ("k.cl", KERNEL, KERNEL, TUNED),
        ("k.cl", crlf(KERNEL), crlf(KERNEL), crlf(TUNED)),
        ("read as text.cl", KERNEL + b"\n", BOM + crlf(KERNEL + b"\n"), BOM + crlf(TUNED + b"\n")),
        ('sub/caf\u00e9 "1".cl', b"// \xe9\n" + KERNEL, b"// \xe9\n" + KERNEL, b"// \xe9\n" + TUNED),
        ("joined.cl", b"#define N 4\n" + KERNEL + b"\0", KERNEL, TUNED),
        ("commented.cl", KERNEL, b"/* Licence */\n" + KERNEL, b"/* Licence */\n" + TUNED),
        ("host.py", KERNEL, b'S = """%s"""\nT = "y)"\n' % KERNEL, b'S = """%s"""\nT = "y)"\n' % TUNED),
        ("host.cpp", KERNEL, crlf(b'auto s = R"(%s)";\n' % KERNEL), crlf(b'auto s = R"(%s)";\n' % TUNED)),
        (
            "host.c",
            KERNEL + b"\n",
            rows(KERNEL),
            rows(KERNEL).replace(b"*y", b"*restrict y").replace(b"for", b"#pragma unroll 4\\n\tfor"),
        ),
    ],
)
def test_a_patch_keeps_the_files_layout_and_line_ends(tmp_path, name, source, before, after):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_bytes(before)
    patch = patch_of(tmp_path, source)
    run(["patch", "-p1", "--fuzz=0"], input=patch.diff, cwd=patch.folder, text=False)
    assert path.read_bytes() == after
    assert sum(line[:1] in b"+-" for line in patch.diff.split(b"\n")[2:-1]) <= 4


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"template.py": b'S = """%s"""' % KERNEL.replace(b"void k", b"void %s")},
        {"changed.cl": KERNEL.replace(b"4", b"5")},
        {"a.cl": b"// one\n" + KERNEL, "b.cl": b"// another\n" + KERNEL},
    ],
)
def test_without_a_sure_file_the_patch_is_against_the_recorded_text(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    patch, copy = patch_of(tmp_path, KERNEL), tmp_path / "out" / copy_of(KERNEL)
    assert patch.folder is None
    copy.parent.mkdir(parents=True)
    copy.write_bytes(KERNEL)
    run(["patch", "-p1"], input=patch.diff, cwd=tmp_path / "out", text=False)
    assert copy.read_bytes() == TUNED


def test_a_link_and_a_file_above_the_working_folder_are_patched_where_they_are(tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "k.cl").write_bytes(KERNEL)
    (tmp_path / "build/k.cl").symlink_to("../k.cl")
    patch = patch_of(tmp_path / "build", KERNEL)
    run(["patch", "-p1"], input=patch.diff, cwd=patch.folder, text=False)
    assert (tmp_path / "k.cl").read_bytes() == TUNED


def test_no_pragma_goes_into_a_file_whose_lines_the_host_joins(tmp_path):
    (tmp_path / "k.cl").write_bytes(b"STRINGIFY(\n%s\n)\n" % KERNEL)
    assert patch_of(tmp_path, b" ".join(KERNEL.split())).folder is None
