import pytest

from apps.accounts.models import Project
from apps.devices.models import Site
from apps.wells.tasks import check_permits
from tests.support.field import RUNS
from tests.wells.conftest import add_equipment, irrigate, irrigation

JULY = {"start": "2026-07-01", "end": "2026-08-01"}


def add_permit(well, m3, **fields):
    permit = well.owner.call("post", f"{well.site_path}/permits", {**JULY, "m3": m3, **fields})
    return f"{well.site_path}/permits/{permit['id']}"


def warnings(well):
    well.qapu.wait(minutes=11)  # An inbox message gathers notices for ten minutes.
    check_permits()
    well.qapu.work()
    return [message["body"] for message in well.owner.inbox()]


def test_use_is_the_metered_water_and_the_nameplates_estimate_across_a_swap(qapu, well):
    add_equipment(well, "pump", rated_flow_m3h=70)
    path = add_permit(well, 1000)
    start, end = irrigation(5, m3=200, hours=2)[::2]  # Its meter was read two hours apart, which must not count twice.
    end[1]["T_Pump"], start[1]["T_Pump"] = 120, 0
    irrigate(well, irrigation(14), irrigation(10, m3=270), [start, end], irrigation(1, m3=None))
    qapu.call("post", f"{well.path}/replace", {"new_device_id": qapu.add_device().id})
    assert well.owner.call("get", path)["use"] == {
        "m3": 540,
        "estimated_m3": 270,
        "unknown_hours": 0,
        "percent": 54,
        "remaining_m3": 460,
        "is_used_up": False,
        "m3_a_day": 40,
        "runs_out_on": "2026-07-26",
    }


def test_a_quota_and_a_report_give_the_same_water(qapu, well):
    project = Project.objects.create(name="Ova")
    qapu.call("patch", well.path, {"project": project.pk})
    add_equipment(well, "pump", rated_flow_m3h=70)
    irrigate(well, irrigation(10), irrigation(5, m3=200, hours=2)[::2], irrigation(1, m3=None))
    use = well.owner.call("get", add_permit(well, 1000))["use"]
    (row,) = qapu.rows(f"/v1/projects/{project.pk}/report", **JULY)
    assert (use["m3"], use["estimated_m3"]) == (row["m3"], row["estimated_m3"]) == (370, 270)


def test_hours_without_any_figure_for_water_are_shown(well):
    irrigate(well, irrigation(1, m3=None))
    use = well.owner.call("get", add_permit(well, 1000))["use"]
    assert (use["m3"], use["unknown_hours"], use["runs_out_on"]) == (0, 1, None)


@pytest.mark.slow
def test_each_warning_comes_once_and_again_after_the_quota_is_raised(well):
    add_permit(well, 10, start="2026-06-01", end="2026-07-01")  # It is long over.
    path = add_permit(well, 1000)
    irrigate(well, irrigation(20), irrigation(3, m3=799))
    assert warnings(well) == []
    irrigate(well, irrigation(2, m3=1))
    assert "800 m³ of the permit's 1,000 m³ have been drawn. At this pace" in warnings(well)[0]
    assert len(warnings(well)) == 1
    irrigate(well, irrigation(1, m3=200))
    assert len(warnings(well)) == 2
    well.owner.call("patch", path, {"m3": 2000})
    assert len(warnings(well)) == 2
    irrigate(well, irrigation(0, m3=700))
    assert len(warnings(well)) == 3


def test_the_warning_for_a_permit_that_has_just_ended_says_so_and_announces_no_refusal(well):
    add_permit(well, 100, end="2026-07-13", refuses_starts=True)
    irrigate(well, irrigation(3))
    (warning,) = warnings(well)
    assert warning.endswith("100 m³ of the permit's 100 m³ have been drawn. That permit ended on 2026-07-12.")


def test_a_used_quota_refuses_starts_only_if_the_owner_says_so_and_stops_nothing(qapu, well):
    def ask(command):
        return well.owner.api.post(f"{well.path}/commands", {"command": command})

    path = add_permit(well, 100)
    irrigate(well, irrigation(1))
    well.send(STATUS=RUNS)
    warnings(well)
    assert qapu.call("get", well.path)["pump"]["blocked_by"] == []
    well.owner.call("patch", path, {"refuses_starts": True})
    warnings(well)
    assert ask("start").json()["code"] == "QUOTA_USED"
    assert qapu.rows(f"{well.path}/commands") == []
    assert ask("stop").status_code < 300
    qapu.clock.move_to("2026-07-31T21:00:00Z", tick=False)
    assert ask("start").status_code < 300


def test_a_projects_admin_manages_permits_but_not_one_that_refuses_starts(qapu, well):
    admin, project = qapu.add_person(), Project.objects.create(name="x")
    project.members.create(user=admin.user, role="admin")
    Site.objects.update(project=project)
    path = add_permit(well, 100)
    assert admin.api.patch(path, {"m3": 200}).status_code == 200
    assert admin.api.patch(path, {"refuses_starts": True}).status_code == 403
    well.owner.call("patch", path, {"refuses_starts": True})
    assert admin.api.delete(path).status_code == 403


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"start": "2026-07-31", "end": "2026-09-01"}, "OVERLAP"),
        ({"start": "2026-09-01", "end": "2026-09-01"}, "OUT_OF_RANGE"),
        ({"start": "2026-09-01", "end": "2026-10-01", "m3": 0}, "MIN_VALUE"),
    ],
)
def test_a_bad_permit_is_refused_with_its_cause(well, fields, code):
    add_permit(well, 100)
    assert code in well.owner.api.post(f"{well.site_path}/permits", {"m3": 1, **fields}).text


def test_staff_add_a_permit_and_see_its_use_in_the_admin(admin_client, well):
    irrigate(well, irrigation(1))
    form = {"site": well.site, "m3": "400", **JULY}
    assert admin_client.post("/admin/wells/permit/add/", form).status_code == 302
    assert "overlaps" in admin_client.post("/admin/wells/permit/add/", form).text
    (permit,) = well.owner.rows(f"{well.site_path}/permits")
    assert "100 m³ (25%)" in admin_client.get(f"/admin/wells/permit/{permit['id']}/change/").text
