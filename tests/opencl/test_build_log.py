"""A build log is kept whatever its encoding."""

import pyopencl as cl
import pytest

from pyanalysis.opencl.program import BuildError, from_source
from tests.support import opencl_device


def test_a_log_that_is_not_utf8_keeps_its_error():
    # clang escapes such a byte in the source that it quotes, but not in a file's name.
    source = b'#line 1 "caf\\351.cl"\nkernel void k(void) { missing = 1; }'
    with pytest.raises(BuildError, match=r"caf\ufffd\.cl:1:.*missing") as raised:
        from_source(cl.Context([opencl_device()]), source)
    assert "missing" in raised.value.log
