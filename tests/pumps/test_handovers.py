"""Protection belongs to the pump, whoever loses their rights and whichever device is at the motor."""

import pytest
from django.contrib.auth.models import Group, Permission
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.accounts.models import Project, User
from apps.devices.models import Device
from apps.handovers import devices
from apps.handovers.tasks import review_rights
from tests.pumps.pages import edit, submit, text_of
from tests.pumps.wells import OVER_CURRENT, OVER_VOLTAGE, STOP_STEP, messages
from tests.support.field import OFF, RUNS

NOW_YOURS = "are now yours"


# Each of these makes an author, and returns them with a function that takes their rights away.


def operator_revoked_by_the_owner(pump, admin):
    author = pump.add_operator()
    return author, lambda: pump.owner.call("delete", f"{pump.path}/authorities/{author.user.authorities.get().pk}")


def operator_who_leaves(pump, admin):
    author = pump.add_operator()
    return author, lambda: author.call("delete", f"{pump.path}/authorities/{author.user.authorities.get().pk}")


def operator_revoked_in_the_admin(pump, admin):
    author = pump.add_operator()
    path = f"/admin/devices/authority/{author.user.authorities.get().pk}/delete/"
    return author, lambda: submit(admin, path, post="yes")


def operator_deactivated(pump, admin):
    author = pump.add_operator()
    return author, lambda: edit(admin, f"/admin/accounts/user/{author.user.pk}/change/", is_active=[])


def operator_deleted(pump, admin):
    author = pump.add_operator()
    return author, lambda: submit(admin, f"/admin/accounts/user/{author.user.pk}/delete/", post="yes")


def add_staff(pump):
    author, group = pump.qapu.add_person(is_staff=True), Group.objects.create(name="Night shift")
    group.permissions.set(Permission.objects.all())
    author.user.groups.add(group)
    return author, group


def staff_deactivated(pump, admin):
    author, _ = add_staff(pump)
    return author, lambda: edit(admin, f"/admin/accounts/user/{author.user.pk}/change/", is_active=[])


def staff_demoted(pump, admin):
    author, _ = add_staff(pump)
    return author, lambda: edit(admin, f"/admin/accounts/user/{author.user.pk}/change/", is_staff=[])


def staff_whose_group_loses_the_permission(pump, admin):
    author, group = add_staff(pump)
    kept = list(Permission.objects.filter(codename__startswith="view_").values_list("pk", flat=True))
    return author, lambda: edit(admin, f"/admin/auth/group/{group.pk}/change/", permissions=kept)


def add_member(pump, role="operator"):
    author, project = pump.qapu.add_person(), Project.objects.create(name="Cooperative")
    pump.change(project=project.pk)
    return author, project.members.create(user=author.user, role=role)


def member_demoted(pump, admin):
    author, membership = add_member(pump)
    return author, lambda: edit(admin, f"/admin/accounts/membership/{membership.pk}/change/", role="viewer")


def member_removed(pump, admin):
    author, membership = add_member(pump)
    return author, lambda: pump.qapu.call("delete", f"/v1/projects/{membership.project_id}/members/{membership.pk}")


def member_whose_project_loses_the_device_by_form(pump, admin):
    author, _ = add_member(pump)
    return author, lambda: edit(admin, f"/admin/devices/device/{pump.id}/edit/", project="")


def member_whose_project_loses_the_device_by_import(pump, admin):
    def move():
        Project.objects.create(name="Other")
        file = SimpleUploadedFile("devices.csv", f"device_id,project\n'{pump.id},Other\n".encode())
        preview = admin.post("/admin/devices/device/import/", {"file": file})
        submit(admin, "/admin/devices/device/import/", confirm="yes", **preview.context["form"].initial)

    return add_member(pump)[0], move


def operator_deactivated_in_the_database_until_the_hourly_review(pump, admin):
    def deactivate():
        User.objects.filter(pk=author.user.pk).update(is_active=False)
        review_rights()

    author = pump.add_operator()
    return author, deactivate


def owner_who_is_transferred_from(pump, admin):
    def transfer():
        pump.owner = pump.qapu.add_person()
        edit(admin, f"/admin/devices/authority/transfer/?device={pump.id}&user={pump.owner.user.pk}")

    return pump.owner, transfer


@pytest.mark.parametrize(
    "make_author",
    [
        operator_revoked_by_the_owner,
        operator_who_leaves,
        operator_revoked_in_the_admin,
        operator_deactivated,
        operator_deleted,
        staff_deactivated,
        staff_demoted,
        staff_whose_group_loses_the_permission,
        member_demoted,
        member_removed,
        member_whose_project_loses_the_device_by_form,
        member_whose_project_loses_the_device_by_import,
        operator_deactivated_in_the_database_until_the_hourly_review,
        owner_who_is_transferred_from,
    ],
)
def test_a_protection_passes_to_the_owner_who_is_notified_and_it_stops_the_pump(qapu, pump, admin_client, make_author):
    author, end_rights = make_author(pump, admin_client)
    group = pump.protect(OVER_CURRENT, by=author)
    end_rights()
    # No worker has run yet: the handover itself has passed it on.
    assert qapu.call("get", f"/v1/rule-groups/{group}")["owner"] == pump.owner.user.pk
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == ["stop"]
    assert messages(pump.owner).count(NOW_YOURS) == 1
    assert "The pump is being stopped" in messages(pump.owner)


def test_a_protection_stops_the_pump_before_any_review_has_noticed_its_authors_loss(pump):
    author = pump.add_operator()
    pump.protect(OVER_CURRENT, by=author)
    author.user.authorities.all().delete()
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == ["stop"]
    assert "The pump is being stopped" in messages(pump.owner)


def test_the_hourly_review_leaves_those_alone_who_have_their_rights(qapu, pump):
    author, _ = add_member(pump)
    group = pump.protect(OVER_CURRENT, by=author)
    review_rights()
    assert qapu.call("get", f"/v1/rule-groups/{group}")["owner"] == author.user.pk


def test_without_an_owner_a_protection_passes_to_staff_who_are_notified(pump, admin_client):
    pump.owner.user.authorities.all().delete()
    author, end_rights = staff_deactivated(pump, admin_client)
    pump.protect(OVER_CURRENT, by=author)
    end_rights()
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == ["stop"]
    assert "They are now the staff's" in text_of(admin_client)


def test_a_projects_protection_outlasts_its_author(pump, admin_client):
    author, membership = add_member(pump, "admin")
    pump.protect(OVER_CURRENT, by=author, devices=[], project=membership.project_id)
    submit(admin_client, f"/admin/accounts/membership/{membership.pk}/delete/", post="yes")
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == ["stop"]


def test_a_device_that_leaves_its_project_keeps_the_projects_protection(pump):
    author, membership = add_member(pump, "admin")
    pump.protect(OVER_CURRENT, by=author, devices=[], project=membership.project_id)
    pump.change(project=None)
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == ["stop"]
    assert NOW_YOURS in messages(pump.owner)


def test_two_devices_that_leave_a_project_at_once_each_keep_their_protections(qapu, field, pump):
    """The member's own group watches both, so their loss of the first device already passes it on for the second."""
    author, membership = add_member(pump, "admin")
    other, staying = field.add_pump(), field.add_pump()
    for each in (other, staying):
        each.change(project=membership.project_id)
    shared = pump.protect(OVER_CURRENT, by=author, name="Current", devices=[], project=membership.project_id)
    pump.protect(OVER_VOLTAGE, by=author, name="Voltage", devices=[pump.id, other.id])

    leaving = list(Device.objects.filter(pk__in=[pump.id, other.id]))
    for device in leaving:
        device.project = None
    devices.save(*leaving)

    assert [row["device_id"] for row in author.rows("/v1/devices")] == [staying.id]
    assert [group["id"] for group in author.rows("/v1/rule-groups")] == [shared]
    for each in (pump, other):
        groups = each.owner.rows("/v1/rule-groups")
        assert sorted(group["name"] for group in groups) == ["Current", "Voltage"]
        for group in groups:
            assert group["owner"] == each.owner.user.pk
            assert group["devices"] == [each.id]
    for each in (pump, other, staying):
        each.shows(RUNS, IRMS_R=150)
        assert each.switched == ["stop"]
    assert NOW_YOURS in messages(pump.owner)
    assert NOW_YOURS in messages(other.owner)
    assert NOW_YOURS not in messages(staying.owner)


def test_a_deactivated_owners_protection_goes_on_and_staff_are_alerted(pump, admin_client):
    pump.protect(OVER_CURRENT)
    edit(admin_client, f"/admin/accounts/user/{pump.owner.user.pk}/change/", is_active=[])
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == ["stop"]
    assert "owner was deactivated" in text_of(admin_client)


@pytest.mark.parametrize("by_schedule", [True, False], ids=["started by schedule", "started by hand"])
def test_a_stop_schedule_outlasts_its_deactivated_author(field, idle, admin_client, by_schedule):
    author, deactivate = operator_deactivated(idle, admin_client)
    idle.plan("stop", "30 12 * * *", by=author)
    if by_schedule:
        idle.plan("start", "10,40 12 * * *", by=author)
    field.run(minutes=10)
    idle.shows(RUNS)
    deactivate()
    field.run(minutes=20)
    assert idle.switched[-1:] == ["stop"]
    assert NOW_YOURS in messages(idle.owner)
    idle.shows(OFF)
    field.run(minutes=10)
    assert idle.switched[-1] == "stop"


def test_a_waiting_start_ends_with_its_authors_rights_but_a_waiting_stop_does_not(field, pump, admin_client):
    author, revoke = operator_revoked_by_the_owner(pump, admin_client)
    pump.go_offline()
    pump.order("stop", by=author)
    pump.order("start", by=author)
    revoke()
    pump.listen()
    field.run(minutes=1)
    assert pump.switched == ["stop"]


def test_a_start_is_checked_again_when_it_is_sent(field, idle):
    author = idle.add_operator()
    idle.ask("start", by=author)
    author.user.authorities.all().delete()
    field.run()
    assert idle.switched == []
    assert idle.commands()[0]["reason"] == "FORBIDDEN"


def test_a_transfer_ends_the_schedules_but_not_the_planned_stop(qapu, field, idle):
    idle.plan("start", "0 20 * * *")
    idle.start(duration_sec=600)
    idle.transfer()
    assert qapu.rows("/v1/automations") == []
    field.run(minutes=10)
    assert idle.switched == ["start", "stop"]


def test_a_transfer_keeps_a_protection_without_the_former_owners_texts_recipients_and_webhooks(pump, web):
    former = pump.owner
    message = {"channel": "inbox", "text": "Ring Ayşe", "user": former.user.pk}
    pump.protect(OVER_CURRENT, name="Ayşe's well", actions=[STOP_STEP, message, {"channel": "webhook", "url": web.url}])
    pump.transfer(language="tr")
    (group,) = pump.owner.rows("/v1/rule-groups")
    assert [step["channel"] for step in group["actions"]] == ["command", "inbox"]
    pump.shows(RUNS, IRMS_R=150)
    assert "size geçti" in messages(pump.owner)
    assert "Pompa durduruluyor" in messages(pump.owner)
    assert "Ayşe" not in f"{group} {pump.owner.inbox()} {pump.lockouts()}"
    assert former.inbox() == []


def test_a_transfer_leaves_the_former_owners_other_pump_its_protection(field, pump):
    other = field.add_pump()
    other.owner.user.authorities.update(user=pump.owner.user)
    pump.protect(OVER_CURRENT, devices=[pump.id, other.id])
    pump.transfer()
    for each in (pump, other):
        each.shows(RUNS, IRMS_R=150)
        assert each.switched == ["stop"]


def test_when_an_owners_account_is_deleted_the_pump_is_stopped_and_operators_and_staff_are_notified(
    field, pump, admin_client
):
    operator = pump.add_operator()
    submit(admin_client, f"/admin/accounts/user/{pump.owner.user.pk}/delete/", post="yes")
    field.run()
    assert pump.switched == ["stop"]
    assert "Its owner has deleted their account" in messages(operator)
    assert "its owner deleted their account" in text_of(admin_client)


def test_a_start_that_waits_at_a_move_to_another_site_is_not_sent(field, idle):
    idle.put_at_a_site()
    idle.ask("start")
    idle.put_at_a_site()
    field.run()
    assert idle.switched == []


def test_a_device_leaves_a_project_whose_inactive_member_has_another_pump(field, pump):
    """That member's own pump is reviewed too. The fixture that watches the locks checks that they come in order."""
    other, project = field.add_pump(), Project.objects.create(name="Cooperative")
    other.protect(OVER_CURRENT)
    project.members.create(user=other.owner.user, role="operator")
    pump.change(project=project.pk)
    User.objects.filter(pk=other.owner.user.pk).update(is_active=False)
    pump.change(project=None)
    other.shows(RUNS, IRMS_R=150)
    assert other.switched == ["stop"]
