import pytest
from django.core.exceptions import ValidationError

from apps.core import sql
from apps.pipeline.models import CalibrationProfile
from tests.support.packets import FULL, NAN, minutes


def calibrate(variable, gain=1, offset=0, device=None, **assignment):
    profile = CalibrationProfile.objects.create(name="profile", variable=variable, gain=gain, offset=offset)
    profile.assignments.create(device_id=device.id if device else None, **assignment)
    return profile


def test_the_ct_ratio_comes_first_and_then_gain_and_offset(qapu):
    device = qapu.add_device(ct_ratio=40)
    calibrate("IRMS_R", 1.02, -0.5, device)
    device.send(IRMS_R=2.5, VRMS_R=230)
    assert device.latest() == {"IRMS_R": 101.5, "VRMS_R": 230}


def test_the_ct_ratio_scales_current_power_and_energy_only(qapu):
    device = qapu.add_device(ct_ratio=40)
    scaled, plain = ["IP_R", "IRMS_MAX_S", "Q_TOT", "RE_L_T"], ["VRMS_R", "PF_R", "T_Pump", "IRMS_IMB", "B_AC", "OWN"]
    device.send(**dict.fromkeys(scaled + plain, 1))
    assert device.latest().items() >= (dict.fromkeys(scaled, 40) | dict.fromkeys(plain, 1)).items()


def test_the_devices_own_profile_wins_then_the_lowest_priority_then_the_newest(qapu, device, clock):
    other = qapu.add_device()
    calibrate("AT", offset=1, priority=1)
    calibrate("AT", offset=2, device=device, priority=50)
    calibrate("WS", offset=3, device=device, priority=1)
    calibrate("WS", offset=4, device=device, priority=2)
    edited = calibrate("WL", offset=5, device=device)
    calibrate("WL", offset=6, device=device)
    calibrate("WL", offset=7, device=device, priority=0, is_active=False)
    clock.move_to(minutes(1), tick=False)
    edited.assignments.get().save()
    for each in (device, other):
        each.send(AT=0, WS=0, WL=0)
    assert device.latest() == {"AT": 2, "WS": 3, "WL": 5}
    assert other.latest() == {"AT": 1, "WS": 0, "WL": 0}


def test_a_profile_for_a_family_covers_its_phases_and_extremes(device):
    calibrate("VRMS", gain=2)
    device.send(VRMS=[1, 2], VRMS_MAX_T=3, VHarm=[1])
    assert device.latest() == {"VRMS_R": 2, "VRMS_S": 4, "VRMS_MAX_T": 6, "VHarm_R": 1}


def test_an_edit_applies_to_the_next_packet_and_leaves_the_earlier_ones(device):
    profile = calibrate("AT", gain=2)
    device.send(minutes(-1), AT=10)
    profile.gain = 3
    profile.save()
    device.send(AT=10)
    assert device.series("AT") == [20, 30]


@pytest.mark.parametrize("fields", [{"variable": "STATUS"}, {"variable": "NOPE"}, {"gain": 0}, {"offset": NAN}])
def test_a_senseless_profile_is_refused(db, fields):
    with pytest.raises(ValidationError) as refused:
        CalibrationProfile(**{"name": "profile", "variable": "AT", **fields}).full_clean()
    assert refused.value.message_dict.keys() == fields.keys()


def test_each_value_lands_in_its_segments_table(qapu):
    device = qapu.add_device("46000000C47CA670")
    qapu.accept(FULL)
    device.send(minutes(-60), AT=20, AH=50, Latitude=37.2, Tank=3)
    columns = {
        "measurements_voltage": ("vrms_s", 228),
        "measurements_current": ("irms_r", 3),
        "measurements_power": ("q_t", 330),
        "measurements_energy": ("ae_r", 0.1),
        "measurements_device": ("cell_id", 40123),
        "measurements_register": ("status", 15),
        "measurements_environment": ("at", 20),
        "measurements_water": ("wpout", 5.2),
        "measurements_location": ("latitude", 37.2),
        "measurements": ("variable", "TANK"),
        "synthesis_voltage": ("vrms_a", 230),
        "synthesis_current": ("irms_a", 3),
        "synthesis_power": ("pf_tot", 0.9),
        "synthesis_energy": ("ae_delta", 0.3),
        "synthesis": ("variable", "AT_Dew"),
    }
    for table, (column, value) in columns.items():
        assert sql.fetch(f"SELECT {column} FROM {table}") == [(pytest.approx(value),)], table


def test_a_failed_reading_is_left_out_and_the_packets_other_values_are_kept(device):
    device.upload((minutes(-number), {"AT": at, "AH": 40}) for number, at in enumerate([20, NAN, 22]))
    day = device.windows("AT")["2026-07-14"]
    assert day["count"] == 2
    assert day["mean"] == 21
    assert device.series("AH") == [40, 40, 40]


def test_a_fault_code_is_no_reading_and_is_shown_until_the_sensor_recovers(qapu, device):
    device.send(minutes(-1), AP=-102, Altitude=-102)
    assert device.latest() == {"Altitude": -102}
    assert device.state()["sensor_faults"]["AP"]["value"] == -102
    assert [event["data"] for event in qapu.events("device.sensor.fault")] == [{"variable": "AP", "code": -102}]
    device.send(AP=1013)
    assert device.series("AP") == [1013]
    assert device.state()["sensor_faults"] == {}


def test_a_register_is_the_same_as_text_and_as_a_number(device):
    device.upload([(minutes(-1), {"STATUS": "0000000F"}), (minutes(0), {"STATUS": 15})])
    assert device.series("status") == [15, 15]
    assert device.state()["status"] == ["pump running", "phase R present", "phase S present", "phase T present"]


def test_a_device_that_invents_names_cannot_grow_its_windows_without_bound(device):
    device.upload((minutes(-n), {f"X{n}_{index}": 1 for index in range(250)} | {"AT": n}) for n in range(8, 0, -1))
    assert len(device.latest()) == 1000
    assert device.windows("AT")["2026-07-14"]["count"] == 8
    assert device.series("X1_0") == [1]
