import pytest
from django.core.management import CommandError

from apps.pipeline.models import SynthesisRule
from tests.support import worker
from tests.support.packets import minutes, packet

DAYS = [f"2026-06-{day} 10:00" for day in (10, 11, 12)]


def recompute(device, *options):
    printed = device.qapu.command("replay", "--recompute", "--device", device.id, *options)
    device.qapu.settle()
    return printed


def test_a_date_range_gets_todays_ct_ratio_and_raises_no_alarm(qapu, device):
    device.watch(("IRMS_R", ">", 100))
    device.upload((day, {"AE_TOT": 1, "IRMS_R": 3}) for day in DAYS)
    device.change(ct_ratio=40)
    assert "recomputing: 1." in recompute(device, "--start", "2026-06-11", "--end", "2026-06-12")
    assert device.series("IRMS_R") == [3, 120, 3]
    assert device.used() == 42
    assert device.latest()["IRMS_R"] == 3
    assert [day["revision"] for day in device.windows("AE_DELTA").values()] == [2, 2, 1]  # the first has a share

    recompute(device)
    assert device.used() == 120
    assert device.latest()["IRMS_R"] == 120
    assert device.alarms() == []
    assert qapu.status()["completed"] == 3


def test_a_wrong_energy_mode_can_be_put_right_either_way(device):
    device.upload((day, {"AE_TOT": total}) for day, total in zip(DAYS, (100, 103, 110), strict=True))
    for mode, used in (("counter", 10), ("interval", 313), ("counter", 10)):
        device.change(energy_mode=mode)
        recompute(device)
        assert device.used() == used


def test_the_values_of_a_deleted_formula_go(device):
    rule = SynthesisRule.objects.create(variable="TWICE", expression="AT * 2")
    rule.assignments.create()
    device.upload((day, {"AT": at}) for day, at in zip(DAYS, (1, 2, 3), strict=True))
    rule.delete()
    recompute(device, "--start", "2026-06-12")
    assert device.series("TWICE") == [2, 4]
    assert device.latest()["TWICE"] == 4
    assert len(device.windows("TWICE")) == 2


def test_new_packets_do_not_wait_behind_a_recompute(qapu, device, settings):
    device.upload((day, {"AT": 1}) for day in DAYS)
    settings.QAPU_BATCH_SIZE = 1
    qapu.command("replay", "--recompute", "--device", device.id)
    qapu.accept(packet(device.id, minutes(0), AT=9))
    worker.drain(at_most=6)
    assert device.latest() == {"AT": 9}


def test_the_operator_is_warned_of_packets_that_could_not_be_included(qapu, device):
    qapu.accept(packet(device.id, AT=1))
    worker.drain(at_most=2)
    with pytest.raises(CommandError, match="1 packets of this range are in the chain"):
        recompute(device)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--recompute"], "takes --device"),
        (["--start", "2026-01-01"], "go with --recompute"),
        (["--recompute", "--device", "nope"], "no device NOPE"),
        (["--recompute", "--device", "x", "--start", "01/02/2026"], "not a date such as"),
        (["--recompute", "--device", "x", "--start", "2026-01-01", "--end", "2026-01-01"], "not included"),
    ],
)
def test_bad_options_are_refused_with_their_cause(qapu, options, cause):
    with pytest.raises(CommandError, match=cause):
        qapu.command("replay", *options)
