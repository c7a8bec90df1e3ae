"""A build that fails gives the compiler's first error and its whole log."""

import pyopencl as cl
import pytest

from pyanalysis.opencl.program import BuildError, from_units
from tests.support import opencl_device


@pytest.mark.parametrize("link_options", [None, ""])
def test_a_failed_build_or_compilation_names_its_first_error(link_options):
    source = b"kernel void k(global int *a) {\n a[0] = FIRST;\n a[1] = second; }"
    with pytest.raises(BuildError, match="first") as raised:
        from_units(cl.Context([opencl_device()]), [(source, "-D FIRST=first")], link_options)
    assert "second" in raised.value.log
    assert "second" not in str(raised.value)
