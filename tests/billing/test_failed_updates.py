"""A device whose irrigations cannot be worked out blocks its project's statements, and everyone learns which it is."""

from apps.irrigation import spells
from apps.pipeline import tasks
from tests.billing.cooperative import JUNE, readings


def test_the_operator_and_the_refusal_name_the_device_until_a_retry_succeeds(coop, qapu, monkeypatch):
    coop.price()
    sound = coop.add_well()
    coop.irrigate(coop.ali, "06-09 08:00", 30, well=sound)
    for well in (coop.well, sound):
        well.upload(readings("06-10 08:00", 30))
    update = spells.update

    def refusal():
        return coop.admin.api.post(f"{coop.path}/statements", {"user": coop.ali.user.pk, **JUNE}).json()

    def fail_for_one(ranges, devices, *more):
        if coop.well.id in devices:
            raise ValueError("A bad row")
        return update(ranges, devices, *more)

    assert refusal()["details"] == {"devices": sorted([coop.well.id, sound.id])}
    with monkeypatch.context() as patch:
        patch.setattr(spells, "update", fail_for_one)
        tasks.update_irrigations()
    (alert,) = qapu.events("irrigation.failed")
    assert alert["context"]["device_id"] == coop.well.id
    assert alert["error"]["message"] == "ValueError: A bad row"
    refused = refusal()
    assert refused["code"] == "UPDATE_FAILED"
    assert refused["details"] == {"devices": [coop.well.id]}

    qapu.wait(seconds=61)
    qapu.update_irrigations()
    assert coop.issue(coop.ali, JUNE)["number"] == 1
