import pytest

from tests.billing.cooperative import Cooperative


@pytest.fixture
def coop(qapu):
    return Cooperative(qapu)
