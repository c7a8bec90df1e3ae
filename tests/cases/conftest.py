import pytest

pytest.register_assert_rewrite("tests.cases.harness")


@pytest.fixture(params=[(), ("--checkpoint",)], ids=["logging", "checkpointing"])
def flags(request):
    return request.param
