import pytest

from tests.support import farm as farms


@pytest.fixture
def farm(qapu):
    return farms.build(qapu)
