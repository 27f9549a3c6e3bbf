"""History that a release stored gets its irrigations."""

import math

from django.contrib.auth.models import Group

from apps.accounts import groups
from apps.devices.models import Device, Placement, Swap
from apps.irrigation import updating
from apps.irrigation.models import Irrigation, Outdated, RunInputFailure


def test_stored_packets_and_commands_give_irrigations_and_a_swap_is_known(release, migrated):
    ids = {name: pump["id"] for name, pump in release.pumps.items()}

    updating.advance(busy=Device.objects.none(), seconds=math.inf)

    assert not Outdated.objects.exists()
    assert Irrigation.objects.filter(device=ids["tripped"]).latest("start_time").end_reason == "protection"
    assert Irrigation.objects.get(device=ids["timed_run"]).source == "automation"
    swap = Swap.objects.get(old__in=ids.values())
    assert (swap.old_id, swap.new_id) == (ids["burnt"], ids["spare"])
    assert swap.time == Placement.objects.get(device=ids["spare"]).start_time


def test_a_stored_device_remembers_when_its_run_input_was_broken(release, migrated):
    device = Device.objects.get(pk=release.pumps["tripped"]["id"])
    for inputs in (["running"], []):
        device.failed_inputs = inputs
        device.save()
    failure = RunInputFailure.objects.get()
    assert failure.device == device
    assert failure.start_time < failure.end_time


def test_fleet_operators_may_correct_when_a_run_input_was_broken(release, migrated):
    assert Group.objects.get(name=groups.OPERATORS).permissions.filter(codename="change_runinputfailure").exists()
