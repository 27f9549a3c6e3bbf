"""What members and a project's admins may see. The route walk covers every single route."""

from datetime import timedelta

from django.utils import timezone

from apps.irrigation.models import Outdated
from tests.support.farm import TARIFF


def pumps_of(person):
    return [(row["device_id"], row["role"]) for row in person.rows("/v1/devices")]


def test_a_member_has_only_assigned_pumps_through_a_swap_and_until_they_leave_the_project(qapu, field, coop):
    other, spare = qapu.add_device(project=coop.project.pk), field.add_spare()
    assert pumps_of(coop.ali) == [(coop.well.id, "member")]
    assert coop.ali.api.get(other.path).status_code == 404
    coop.well.swap_for(spare)
    assert pumps_of(coop.ali) == [(spare.id, "member")]
    spare.change(project=None)
    spare.change(project=coop.project.pk)
    assert pumps_of(coop.ali) == []


def test_only_a_member_gets_only_a_pump_of_the_project(qapu, coop):
    def assign(person, device):
        return coop.manager.api.post(f"{coop.path}/assignments", {"user": person.user.pk, "device_id": device.id})

    assert assign(coop.ali, coop.well).json()["code"] == "ALREADY_ASSIGNED"
    assert assign(coop.manager, coop.well).json()["field_codes"] == {"user": "NOT_A_MEMBER"}
    assert assign(coop.ali, qapu.add_device()).json()["field_codes"] == {"device_id": "NOT_IN_PROJECT"}


def test_an_operator_who_becomes_a_member_loses_their_schedules_and_waiting_starts(qapu, coop):
    role = f"{coop.path}/members/{coop.ali.membership.pk}"
    coop.manager.call("patch", role, {"role": "operator"})
    coop.well.schedule("start", coop.ali, kind="manual")
    coop.well.ask("start", coop.ali)
    coop.manager.call("patch", role, {"role": "member"})
    assert qapu.rows("/v1/automations") == []
    assert coop.well.statuses() == [("start", "failed")]
    assert pumps_of(coop.ali) == []


def test_admins_see_a_devices_costs_only_for_its_time_at_their_projects_sites(qapu, coop):
    well, owner, manager = coop.well, coop.well.owner, coop.manager
    private = well.put_at_a_site()
    well.shows(AE_TOT=1)
    well.shows(AE_TOT=3, after=600)
    assert manager.api.get(f"{well.path}/costs").status_code == 403
    assert manager.api.get(f"/v1/sites/{private}").status_code == 404

    site = f"/v1/sites/{well.put_at_a_site()}"
    well.shows(AE_TOT=8, after=600)
    qapu.update_irrigations()
    owner.call("patch", site, {"project": coop.project.pk})
    assert Outdated.objects.filter(is_history=True).exists()
    assert float(owner.call("get", f"{well.path}/costs")["kwh"]) == 12
    assert float(manager.call("get", f"{well.path}/costs")["kwh"]) == 8

    assert manager.api.delete(site).status_code == 403
    manager.call("patch", site, {"project": None})
    assert manager.api.get(site).status_code == 404


def test_only_its_owner_puts_a_site_into_a_project_and_only_into_one_of_theirs(qapu, coop):
    assert qapu.add_person().api.post("/v1/sites", {"name": "x", "project": coop.project.pk}).status_code == 400
    assert coop.ali.api.post("/v1/sites", {"name": "x", "project": coop.project.pk}).status_code == 400
    site = coop.ali.call("post", "/v1/sites", {"name": "x"})["id"]
    qapu.call("patch", f"/v1/sites/{site}", {"project": coop.project.pk})
    other = qapu.call("post", "/v1/projects", {"name": "Other"})["id"]
    coop.manager.user.memberships.create(project_id=other, role="admin")
    assert coop.manager.api.patch(f"/v1/sites/{site}", {"project": other}).status_code == 403
    assert coop.ayse.rows("/v1/sites") == []


def test_a_tariff_is_changed_only_by_someone_who_manages_all_its_sites(qapu, coop):
    farmer, manager = coop.ali, coop.manager
    tariff = farmer.call("post", "/v1/tariffs", TARIFF)["id"]
    contract = {"tariff": tariff, "power_kva": "100", "start": str(timezone.localdate() - timedelta(days=1))}

    def sign(person, **fields):
        site = person.call("post", "/v1/sites", {"name": "x"})["id"]
        qapu.call("patch", f"/v1/sites/{site}", fields)
        return person.api.post(f"/v1/sites/{site}/contracts", contract)

    assert manager.api.get(f"/v1/tariffs/{tariff}").status_code == 404
    sign(farmer, project=coop.project.pk)
    assert manager.api.put(f"/v1/tariffs/{tariff}", TARIFF).status_code == 200
    assert sign(manager).json()["field_codes"] == {"tariff": "OTHER_OWNER"}
    sign(farmer)
    assert manager.api.put(f"/v1/tariffs/{tariff}", TARIFF).status_code == 403
