from pathlib import Path

import pytest

from tests.support import compile_c


@pytest.fixture(scope="session")
def scale():
    """A host that takes the number of launches, then its exit status."""
    return compile_c(Path(__file__).with_name("scale.c"))
