from contextlib import closing

import pytest

from qapu_project.launcher.listeners import free_address
from tests.pumps.wells import Valley
from tests.support.field import OFF


@pytest.fixture
def field(qapu, settings):
    settings.QAPU_DEVICE_PORT = int(free_address().rpartition(":")[2])
    with closing(Valley(qapu, settings.QAPU_DEVICE_PORT)) as opened:
        yield opened


@pytest.fixture
def idle(field):
    """A pump that has just reported that it is off, with all three phases."""
    return field.add_pump(OFF)
