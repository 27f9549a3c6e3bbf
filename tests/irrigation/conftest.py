import pytest

from tests.pumps.wells import Valley
from tests.support.field import OFF


@pytest.fixture
def field_class():
    return Valley


@pytest.fixture
def idle(field):
    return field.add_pump(OFF)
