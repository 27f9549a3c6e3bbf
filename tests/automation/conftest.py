import pytest

from apps.devices.models import Sim
from tests.support.field import OFF


@pytest.fixture
def pump(field):
    """A pump that is off, and that can be called at any time."""
    made = field.add_pump(OFF)
    Sim.objects.create(iccid="899001000000000999", static_ip=made.address)
    made.send_status(OFF, iot={"ICCID": "899001000000000999"}, AT=1)
    return made
