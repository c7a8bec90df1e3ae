"""Every reader of build options splits them in the same way."""

import pytest

from pyanalysis.compare.matching import edits
from pyanalysis.opencl import build_options
from pyanalysis.opencl.build_options import BuildOptions
from pyanalysis.trace.kernels import Kernel


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (None, []),
        ("-D N=1\t-DM=2\n-U  K", ["-DN=1", "-DM=2", "-UK"]),
        ('-I "my headers" -DT="unsigned int" -w', ['-I"my headers"', '-DT="unsigned int"', "-w"]),
        ("-include a.h -w", ["-include a.h", "-w"]),
        ("-cl-nv-maxrregcount 32 -cl-nv-verbose -w", ["-cl-nv-maxrregcount 32", "-cl-nv-verbose", "-w"]),
        ('-DQ=" -w -D', ['-DQ="', "-w", "-D"]),
    ],
)
def test_an_option_stays_together_with_its_value(options, expected):
    assert build_options.split(options) == expected


@pytest.mark.parametrize(
    ("options", "added", "expected"),
    [
        ("-D N=1 -DNN=2", "-DN=3", "-DNN=2 -DN=3"),
        ('-D"N=1 + 1" -w', "-D N=3", "-w -DN=3"),
        ("-DF(x)=x -DG", "-DF(y)=2*y -U G", "-DF(y)=2*y"),
        ("-cl-nv-maxrregcount 32", "-cl-nv-maxrregcount=64", "-cl-nv-maxrregcount=64"),
        ("-include a.h -Ione", "-include b.h -I two", "-include a.h -Ione -include b.h -Itwo"),
    ],
)
def test_an_added_option_replaces_only_what_it_sets_again(options, added, expected):
    assert build_options.overridden(options, added) == expected


def test_nvidias_options_go_with_their_values_and_quoted_text_stays():
    options = '-cl-nv-arch sm_90 -D NOTE="a -cl-nv-verbose b" -nv-m64 -cl-nv-maxrregcount=32'
    assert build_options.without_nvidia(options).strip() == '-D NOTE="a -cl-nv-verbose b"'


def test_the_preprocessor_gets_paths_without_quotes_and_the_driver_gets_the_rest():
    options = BuildOptions.of('-I "a b" -include "c d.h" -D S="x" -cl-std=cl2.0 -Werror -I')
    assert options.preprocessor == (("-I", "a b"), ("-include", "c d.h"), ("-D", 'S="x"'))
    assert (options.compiler, options.standard) == (("-cl-std=cl2.0",), "CL2.0")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("-D N=1 -w", "-w -DN=1", []), ("-D A -U B", "-U A -D B", ["options"])],
)
def test_diff_compares_what_options_mean_and_not_their_spelling(old, new, expected):
    assert edits(*(Kernel(options, "k", None, options, None) for options in (old, new))) == expected
