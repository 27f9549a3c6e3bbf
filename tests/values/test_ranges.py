"""Values that are no reading: those outside their range, those of an offset alone, and ratios of noise."""

import cmath
import json
from datetime import timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError

from apps.ops.simulator import physics
from apps.pipeline import formulas, recipes
from apps.rules import presets
from apps.telemetry import catalogue, decoding, dictionary, ranges
from apps.telemetry.models import RawPacket, Variable
from qapu_stress.benchmark import fleet as benchmark
from qapu_stress.chaos import fleet as chaos
from tests.support.packets import NOW, minutes
from tests.values.test_calibration import calibrate
from tests.values.test_rejected_energy import add_motor, recompute


def set_range(name, **limits):
    variable = Variable.objects.get(name=name)
    for field, value in limits.items():
        setattr(variable, field, value)
    variable.full_clean()
    variable.save()


def derived(device, **values):
    recipe = recipes.current([device.id])[device.id]
    return recipe.derive(recipe.calibrate(values), {}, {}).values


def phases(family, *values):
    return {family + phase: value for phase, value in zip(catalogue.PHASES, values, strict=True)}


def test_every_built_in_reading_has_a_range():
    known = ranges.by_variable(ranges.table([]))
    assert [name for name in catalogue.MEASURED if ranges.can_have_range(name) and name not in known] == []
    assert ranges.BUILT_IN.keys() <= catalogue.ALL.keys()


def test_an_impossible_value_is_a_sensor_fault_that_only_the_raw_packet_keeps(qapu, device):
    device.watch(("AT", "<", 2))
    device.upload((minutes(number - 3), {"AT": at}) for number, at in enumerate([20, -999, 22]))
    device.send(AH=255, ST0=85, PCB_T=-127)
    day = device.windows("AT")["2026-07-14"]
    assert day["count"] == 2
    assert day["mean"] == 21
    assert device.alarms() == []
    assert device.latest() == {"AT": 22}
    faults = {name: fault["value"] for name, fault in device.state()["sensor_faults"].items()}
    assert faults == {"AH": 255, "ST0": 85, "PCB_T": -127}
    assert {event["data"]["variable"] for event in qapu.events("device.sensor.fault")} == {"AT", *faults}
    assert any(b"-999" in packet.content for packet in RawPacket.objects.all())


def test_the_worst_real_faults_are_readings(device):
    sent = {"VRMS_R": 0, "VRMS_S": 1000, "IRMS_R": 20_000, "FQ": 0, "AT": -40, "WPOUT": -1, "P_R": -90_000}
    device.send(**sent)
    assert device.latest() == sent


def test_an_offset_does_not_hide_a_dead_phase(device):
    calibrate("VRMS", offset=-3)
    device.watch(("VRMS_R", "<", 207))
    device.send(VRMS_R=0)
    assert device.alarms() == [("trigger", 0)]


def test_a_range_is_judged_after_calibration(device):
    calibrate("AP", gain=0.01)
    calibrate("AT", gain=10)
    device.send(AP=101_300, AT=20)
    assert device.latest() == {"AP": 1013}
    assert device.state()["sensor_faults"]["AT"]["value"] == 20


def test_a_wider_range_and_a_recompute_bring_a_value_back(device):
    device.send(minutes(-1), ST0=85, ST1=85)
    set_range("ST", highest=90)
    set_range("ST1", highest=84)
    assert device.series("ST0") == []
    recompute(device)
    assert device.latest() == {"ST0": 85}
    assert list(device.state()["sensor_faults"]) == ["ST1"]


@pytest.mark.parametrize(
    ("name", "limits", "cause"),
    [
        ("VRMS", {"lowest": 100}, "protections"),
        ("IRMS_R", {"highest": 500}, "protections"),
        ("FQ", {"lowest": 45}, "protections"),
        ("AT", {"lowest": 80}, "under the highest"),
        ("AE_R", {"lowest": 0}, "max_power_kw"),
        ("STATUS", {"highest": 15}, "register"),
    ],
)
def test_a_harmful_range_is_refused(db, name, limits, cause):
    with pytest.raises(ValidationError, match=cause):
        set_range(name, **limits)


def test_staff_edit_a_range_in_the_admin(admin_client):
    path = "/admin/telemetry/variable/AT/change/"
    assert admin_client.post(path, {"unit": "°C", "lowest": "-50"}).status_code == 302
    assert "-50 … 70" in admin_client.get(path).text


def test_an_offset_leaves_zero_at_zero_and_makes_no_current_or_energy_negative(device):
    for family in ("IRMS", "AE", "P"):
        calibrate(family, offset=-0.5)
    device.send(IRMS=[0, 0.2, 0], AE=[0, 0, 0.1], P=[0, 0, 0])
    assert set(device.latest().values()) == {0}
    assert device.series("AE_DELTA") == [0]
    assert device.series("AE_PARTIAL") == []


@pytest.mark.parametrize(
    ("sent", "ratio", "has_value"),
    [
        (phases("VRMS", 0.4, 0, 2), "VRMS_IMB", False),
        (phases("VRMS", 0, 0, 120), "VRMS_IMB", True),
        ({"VFun_R": 0.3, "VHarm_R": 0.2}, "VTHD_R", False),
        (phases("IRMS", 0.1, 0, 0.3), "IRMS_IMB", False),
        (phases("IRMS", 0.4, 0, 2) | {"STATUS": 14}, "IRMS_IMB", False),
        (phases("IRMS", 0.1, 0, 0.3) | {"P_TOT": 1, "S_TOT": 9}, "PF_TOT", False),
        (phases("IRMS", 0.8, 0, 0.8) | {"STATUS": 15}, "IRMS_IMB", True),
        (phases("IRMS", 3, 0, 3), "IRMS_IMB", True),
        (phases("IRMS", 3, 0, 3) | {"STATUS": 2.0**31}, "IRMS_IMB", True),
        (phases("IRMS", 90, 0, 0) | {"STATUS": 14}, "IRMS_IMB", True),
    ],
)
def test_a_ratio_of_noise_has_no_value_and_that_of_a_fault_has(device, sent, ratio, has_value):
    assert (ratio in derived(device, **sent)) == has_value


def test_what_current_is_noise_goes_by_the_nameplate(device):
    add_motor(device, rated_current_a=140)
    assert "IRMS_IMB" not in derived(device, **phases("IRMS", 8, 0, 2))
    assert "IRMS_IMB" in derived(device, **phases("IRMS", 15, 0, 2))


def test_the_imbalance_templates_limit_is_about_two_percent_by_nema():
    imbalance = formulas.parse("imbalance(A, B, C)")
    volts = {"A": 230, "B": 230, "C": 216}
    phasors = [cmath.rect(value, index * cmath.tau / 3) for index, value in enumerate(volts.values())]
    between = {name: abs(phasors[index] - phasors[index - 1]) for index, name in enumerate(volts)}
    assert round(imbalance(volts), 1) == 4.1
    assert round(imbalance(between), 1) == 2.1
    assert presets.TEMPLATES["imbalance"].default_limit == 4


@pytest.mark.parametrize(
    ("active", "reactive", "alarms"), [(0.02, 0.01, 0), (0, 200, 1), (None, 200, 1), (40, 9, 1), (400, 9, 0)]
)
def test_a_reactive_share_needs_some_energy_of_either_kind(device, active, reactive, alarms):
    share = {"kind": "statistic", "period": "1m", "statistic": "percent"}
    device.watch(share | {"variable": "RE_G_DELTA", "operator": ">", "threshold": 18})
    device.send(RE_G_TOT=reactive, **({} if active is None else {"AE_TOT": active}))
    assert len(device.alarms()) == alarms


def test_the_simulator_the_benchmark_and_the_chaos_run_send_only_readings(qapu):
    device = qapu.add_device(ct_ratio=physics.CT_RATIO)
    recipe, names = recipes.current([device.id])[device.id], dictionary.load()
    stand_in = SimpleNamespace(pk=device.id, zone=ZoneInfo("UTC"))
    bodies = [*benchmark.packets([stand_in], NOW), *chaos.history(1, 50, NOW)]
    for fault in ("", "over_voltage", "over_current", "lost_phase", "imbalance", "dry_running", "frost"):
        for model in (physics.Pump(device.id, 1), physics.WeatherStat(device.id, 2)):
            model.faults = {fault}
            for step in range(12):
                bodies.append(model.encode(model.read_content(NOW + timedelta(minutes=30 * step), "Timed")))
                model.amounts.clear()
    for body in bodies:
        sent = decoding.decode(decoding.parse(body), names).values
        measured = recipe.calibrate(sent)
        assert recipe.out_of_range(sent, measured) == {}, json.loads(body)
        assert recipe.derive(measured, {}, {}).rejected == {}, json.loads(body)
