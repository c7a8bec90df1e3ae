import pytest

from tests.nvidia import recording


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    return recording.unpack(tmp_path_factory.mktemp("nvidia"))
