import pytest

from tests.released.interface import unpack_format_1


@pytest.fixture
def format_1(tmp_path):
    return unpack_format_1(tmp_path)
