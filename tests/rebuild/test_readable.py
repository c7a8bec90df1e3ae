"""A source's true files and lines, and generated source made readable. The C preprocessor is the judge."""

import random
import re

import pytest

from pyanalysis.rebuild.readable import readable
from pyanalysis.trace.sources import RecordedUnit
from tests.support import DATA, ROOT, run

HELPERS = """// Shared by all kernels.
float twice(float x) {
    return mark_twice + 2 * x; /* one
    more line */
}
"""
KERNEL = """__kernel void k(__global float *a) {

    int i = get_global_id(0) % 7;
#ifdef NEVER
    mark_never;
#endif
    a[i] = mark_store * 4;
}
"""
PLAIN = "".join(line for line in KERNEL.splitlines(keepends=True) if "#" not in line and "never" not in line)


def shown(source, files=None, options=b""):
    contents = [(name, text.encode()) for name, text in (files or {}).items()]
    name, unit = readable(RecordedUnit(source.encode(), options, {}, {}), contents, None)
    return name, unit.source.decode()


def preprocessed(source, *flags):
    return run(["clang", "-E", "-x", "c", "-w", *flags, "-"], input=source).stdout


def words(source, *flags):
    return re.findall(r'"(?:\\.|[^"\\])*"|[\w.]+|[-+*/<>=&|!]+|\S', preprocessed(source, "-P", *flags))


def marks(source, files):
    """Where the preprocessor finds each word that starts with `mark_`."""
    name, text = shown(source, files)
    assert words(text) == words(source)
    located = re.sub(r"mark_\w+", r"@\g<0> __FILE__ __LINE__", f'#line 1 "{name}"\n{text}')
    found = re.findall(r'@(\w+) "(.*?)" (\d+)', preprocessed(located))
    return {mark: (file, int(line)) for mark, file, line in found}


def written(files, mark):
    """Where a search of the files finds it."""
    (place,) = [
        (name, number)
        for name, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if mark in line
    ]
    return place


def literals(text, end="\\n"):
    return "\n".join(f'    "{line}{end}"' for line in text.splitlines())


@pytest.mark.parametrize(
    ("source", "files"),
    [
        (KERNEL.rstrip(), {"k.cl": KERNEL}),
        (KERNEL, {"k.cl": KERNEL.replace("\n", "\r\n")}),
        ("#define N 4\n#define M 5\n" + KERNEL, {"k.cl": KERNEL}),
        ("#define N 4\n" + KERNEL, {"k.cl": "\ufeff" + KERNEL}),
        (HELPERS.rstrip() + KERNEL, {"k.cl": KERNEL, "common.h": HELPERS}),
        (f"#if 0\n{HELPERS.replace('mark_', '')}#endif\n{KERNEL}", {"k.cl": KERNEL, "common.h": HELPERS}),
        (KERNEL, {"app.py": f'import os  # "\n\nSOURCE = """\\\n{KERNEL}"""\n'}),
        (KERNEL, {"app.py": f"x = 1\nSOURCE = (\n{literals(KERNEL)}\n)\n"}),
        (KERNEL, {"app.c": f"char quote = '\"';\nconst char *source =\n{literals(KERNEL)};\n"}),
        (PLAIN.replace("\n", " "), {"app.c": f"\n\nconst char *source =\n{literals(PLAIN, ' ')};\n"}),
        (KERNEL, {"app.c": "const char *lines[] = {\n" + literals(KERNEL).replace("\n", ",\n") + "};"}),
        (KERNEL, {"app.cpp": f'// "\nauto source = R"cl({KERNEL})cl";\n'}),
        (KERNEL, {"app.py": '\n"""' + KERNEL.replace("%", "%%").replace("4", "%(n)d") + '""" % sizes'}),
        (KERNEL, {"app.py": '\nf"""' + re.sub("[{}]", r"\g<0>\g<0>", KERNEL).replace("4", "{n}") + '"""'}),
        (KERNEL, {"k.cl": "\n\n" + KERNEL.replace("float", "${real}")}),
        (KERNEL, {"app.py": '\n"""' + KERNEL.replace("4", "FACTOR") + '""".replace("FACTOR", "4")'}),
    ],
)
def test_each_part_has_the_line_at_which_its_file_has_it(source, files):
    found = marks(source, files)
    assert found == {mark: written(files, mark) for mark in ("mark_store", "mark_twice") if mark in source}


@pytest.mark.parametrize(
    ("saved_as", "line_end", "read_as"),
    [
        ("utf-8-sig", "\r\n", "utf-8-sig"),
        ("utf-8-sig", "\r\n", "utf-8"),
        ("latin-1", "\n", "latin-1"),
        ("utf-8", "\r", "utf-8"),
    ],
)
def test_a_file_that_the_host_read_as_text_is_still_found(saved_as, line_end, read_as, tmp_path):
    (path := tmp_path / "k.cl").write_text(f"// Größe\n{KERNEL}", saved_as, newline=line_end)
    unit = RecordedUnit(path.read_text(read_as).encode(), b"", {}, {})
    assert readable(unit, [("k.cl", path.read_bytes())], None) == ("k.cl", unit)


def test_what_no_file_holds_keeps_its_line_in_the_recorded_text():
    source = f"int mark_before;\n#if 0\n{HELPERS}#endif\n{KERNEL}\nint mark_after;"
    found = marks(source, {"k.cl": KERNEL, "common.h": HELPERS})
    for mark in ("mark_before", "mark_after"):
        assert found[mark] == written({"<source>": source}, mark)


@pytest.mark.parametrize(
    ("source", "files"),
    [
        (KERNEL, {"k.cl": KERNEL.replace("* 4", "* 5")}),
        (KERNEL, {"k.cl": HELPERS + KERNEL}),
        ("\n" + KERNEL, {"a.cl": KERNEL, "b.cl": KERNEL}),
        (KERNEL, {"app.py": f'A = """{KERNEL}"""\nB = """{KERNEL}"""'}),
        (KERNEL, {"app.py": f"A = {KERNEL!r}"}),
        (f"#if 0\n{KERNEL}#else\n{KERNEL}#endif\n", {"k.cl": KERNEL}),
        (f"int at = __LINE__;\n{KERNEL}", {"k.cl": KERNEL}),
        (f'#line 7 "theirs.cl"\n{KERNEL}', {"k.cl": KERNEL}),
    ],
    ids=["edited", "part", "two files", "two strings", "one line", "twice", "__LINE__", "#line"],
)
def test_no_line_is_claimed_in_doubt(source, files):
    assert shown(source, files) == ("<source>", source)


ORDINARY = sorted([DATA / "kernels.cl", *ROOT.glob("tests/*/*.cl"), *ROOT.glob("examples/*/*.cl")])


def test_ordinary_source_is_left_exactly_as_it_is():
    table = "constant int table[] = {" + "1234, " * 500 + "};\n" + KERNEL
    for source in [*(path.read_text() for path in ORDINARY), table, "kernel void k() { int a; int b; }"]:
        assert shown(source) == ("<source>", source)


GENERATED = """typedef struct { int a; } Pair;
constant int table[2] = { 1, 2 };
kernel void k(global int *a) {
    for (int i = 0; i < 4; i++)
        a[i] += table[i & 1];
#ifdef WIDE
    if (a[0] > 1) {
#else
    if (a[0]) {
#endif
        printf("{ %d;  }", a[0]);
    } else {
        do {
            a[1]--;
        } while (a[1]);
    }
}
""".replace("{ int a; }", "{\n    int a;\n}")


def a_word_a_line(source):
    return "\n".join(re.findall(r'#.*|(?:"[^"]*"|\S)+', source))


def on_one_line(source):
    return "".join(f"\n{line}\n" if line[0] == "#" else line.strip() + " " for line in source.splitlines())


@pytest.mark.parametrize(
    "spoil", [a_word_a_line, lambda source: re.sub(r"(?m)^ +", "", source)], ids=["words", "unindented"]
)
def test_generated_source_is_laid_out_as_a_person_would(spoil):
    source = GENERATED + "\nvoid more() {\n" + "    step();\n" * 4 + "}\n"
    assert shown(spoil(source)) == ("<reformatted>", source)


def test_one_long_line_gets_a_line_for_each_statement():
    source = "kernel void k(global int *a) {\n" + "".join(f"    a[{i}] = {i};\n" for i in range(30)) + "}\n"
    assert shown(on_one_line(source)) == ("<reformatted>", source)


def test_reformatting_changes_no_token_of_any_source():
    pieces = [
        "a",
        "+",
        "++",
        "1.e",
        "-",
        ";",
        "{",
        "}",
        "(",
        ")",
        ",",
        "=",
        "/",
        "for",
        "else",
        "do",
        "F(x;y)",
    ]
    pieces += [
        '"; // {"',
        "';'",
        "/* ; \n */",
        "// }\n",
        "\n#define F(x) x \\\n + 1\n",
        "\n#if A\n;\n#endif\n",
    ]
    choose = random.Random(1).choice
    sources = ["\n".join(choose(pieces) for _ in range(400)) for _ in range(5)]
    sources += [preprocessed(path.read_text(), "-P").replace("\n", " ") for path in [DATA / "kernels.cl"]]
    for source in sources:
        name, text = shown(source)
        assert name == "<reformatted>"
        assert words(text, "-DA") == words(source, "-DA")


def test_a_file_of_the_users_is_never_reformatted():
    source = a_word_a_line(GENERATED)
    assert shown(source, {"k.cl": source}) == ("k.cl", source)
