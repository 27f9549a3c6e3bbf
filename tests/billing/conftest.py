import pytest

from apps.devices.models import Placement
from tests.billing.cooperative import Cooperative, at
from tests.support.field import OFF


@pytest.fixture
def coop(qapu):
    return Cooperative(qapu)


@pytest.fixture
def add_pump(coop, field, qapu):
    """Makes the project prepaid, and adds pumps that Ali and Eda may start."""
    coop.admin.call("patch", f"{coop.path}/billing", {"is_prepaid": True})

    def add():
        pump = field.add_pump(OFF, project=coop.project.pk, rest_sec=0)
        site = pump.owner.call("post", "/v1/sites", {"name": "Well"})["id"]
        Placement.objects.create(site_id=site, device_id=pump.id, start_time=at("01-01"))
        qapu.call("patch", f"/v1/sites/{site}", {"project": coop.project.pk})
        for person in (coop.ali, coop.eda):
            coop.admin.call("post", f"{coop.path}/assignments", {"user": person.user.pk, "device_id": pump.id})
        return pump

    return add
