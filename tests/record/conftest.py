from pathlib import Path

import pytest

from tests.support import compile_c


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


@pytest.fixture(scope="session")
def scale():
    """A host that takes the number of launches, then its exit status."""
    return compile_c(Path(__file__).with_name("scale.c"))
