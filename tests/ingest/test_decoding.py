import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from apps.core.envelope import Fault
from apps.devices import serials
from apps.devices.models import Device, ManufacturerModel
from apps.telemetry import decoding, dictionary
from apps.telemetry.models import RegisterBit
from tests.support.packets import FULL, NOW


@pytest.fixture
def names(db):
    return dictionary.load()


def values(names, payload):
    return decoding.decode(decoding.parse(b'{"Payload":%b}' % payload.encode()), names).values


def test_a_full_packet_has_forty_values_and_names_its_parts(names):
    packet = decoding.decode(decoding.parse(FULL), names)
    assert len(packet.values) == 40
    assert packet.firmware == "04.10.23"
    assert packet.modem_firmware == "25.30.226"
    assert packet.imei == "356938035643809"
    assert packet.iccid == "899001000000000456"
    assert packet.message_type == "Timed"


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (
            '{"vrms_r":1,"cellid":2,"Watt":[3],"VAR_S":4,"va_max":[5]}',
            {"VRMS_R": 1, "Cell_ID": 2, "P_R": 3, "Q_S": 4, "S_MAX_R": 5},
        ),
        ('{"P":[1,2,3,4,5,6]}', {"P_R": 1, "P_S": 2, "P_T": 3, "P_A": 4, "P_TOT": 5}),
        ('{"ST":[1,NAN,3]}', {"ST0": 1, "ST2": 3}),
        ('{"WP":[1,2,3,4,5]}', {"WP_MIN": 1, "WP_MAX": 2, "WP_Avg": 3, "WP_I": 4, "WP_CNT": 5}),
        (
            '{"WP":[1,2,3,4,5,NAN,7]}',
            {"WP_I": 1, "WP_MIN": 2, "WP_MAX": 3, "WP_Avg": 4, "WP_DEV": 5, "WP_CNT": 7},
        ),
        ('{"WP":[1,2]}', {"WP_I": 1, "WP_MIN": 2}),
        ('{"WP":[0,1,2,3,4,5]}', {f"WP_{index}": index for index in range(6)}),
        ('{"VRMS_R":9,"VRMS":[1]}', {"VRMS_R": 9}),
        ('{"VRMS":[1],"VRMS_R":9}', {"VRMS_R": 9}),
        ('{"STATUS":"0000000F","PUBLISH":15,"STOP":"10"}', {"STATUS": 15, "PUBLISH": 15, "STOP": 16}),
        ('{"STATUS":"xyz","PUBLISH":1.5,"STOP":4294967296}', {}),
        ('{"Tank":7,"tanks":[1,2]}', {"TANK": 7, "TANKS_0": 1, "TANKS_1": 2}),
        ('{"a\\u0000b":1,"\\ud800":2,"":3,"AT":4}', {"AT": 4}),
    ],
)
def test_names_aliases_arrays_and_registers(names, payload, expected):
    assert values(names, payload) == expected


@pytest.mark.parametrize(
    "failed",
    [
        "NAN",
        "INF",
        "-INF",
        "nan",
        "-nan",
        "NaN",
        "Infinity",
        "-Infinity",
        "null",
        "1e999",
        '"12"',
        "true",
        "{}",
        "9" * 5000,
    ],
    ids=lambda text: text[:10],
)
def test_a_failed_reading_is_missing_and_the_rest_counts(names, failed):
    assert values(names, f'{{"AT":{failed},"AH":50}}') == {"AH": 50}


def test_nan_inside_a_string_stays_text(names):
    packet = decoding.decode(decoding.parse(b'{"Info":{"Firmware":"INF \\"NAN"},"Payload":{"NAN":1,"AT":NAN}}'), names)
    assert packet.firmware == 'INF "NAN'
    assert packet.values == {"NAN": 1}


def test_an_iccid_without_quotes_keeps_its_digits(names):
    document = decoding.parse(b'{"Device":{"IoT":{"ICCID":899001000000000123,"IMEI":"000000000000000"}}}')
    packet = decoding.decode(document, names)
    assert packet.iccid == "899001000000000123"
    assert packet.imei is None
    assert packet.values == {}


def test_device_ids_are_checked_by_crc_and_family():
    assert serials.checked("400000011d081b70") == "400000011D081B70"
    assert serials.checked("46000000C47CA670") == serials.from_number(0xC47CA6)
    for wrong, cause in {"400000011D081B71": "family", "410000011D081B70": "CRC", "4000": "16 hex"}.items():
        with pytest.raises(ValueError, match=cause):
            serials.checked(wrong)


def read_time(stamp, zone="Europe/Istanbul", received=NOW):
    document = decoding.parse(json.dumps({"Info": {"TimeStamp": stamp}}).encode())
    return decoding.device_time(decoding.claimed_time(document), ZoneInfo(zone), received)


@pytest.mark.parametrize(
    "stamp", ["2026-07-14 12:00:00", "2026-07-14T12:00", "2026-07-14T09:00:00Z", "2026-07-14 11:00:00+02:00"]
)
def test_a_time_without_an_offset_is_local(stamp):
    assert read_time(stamp) == NOW


@pytest.mark.parametrize(
    "stamp",
    [
        None,
        5,
        "",
        "soon",
        "2026-07-14",
        "2019-12-31T23:59:59Z",
        "2026-07-14 12:05:01",
        "0001-01-01T00:00+14:00",
        "9999-12-31 23:59",
    ],
)
def test_a_missing_unreadable_ancient_or_future_time_is_not_believed(stamp):
    assert read_time(stamp) is None


def test_the_repeated_hour_is_resolved_by_when_the_packet_arrives():
    first = datetime(2024, 10, 27, 0, 30, tzinfo=UTC)
    second = first + timedelta(hours=1)
    assert [read_time("2024-10-27 02:30:00", "Europe/Berlin", at) for at in (first, second, NOW)] == [
        first,
        second,
        first,
    ]


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(
            st.sampled_from(["Info", "ID", "TimeStamp", "Device", "IoT", "ICCID", "Payload", "VRMS", "STATUS", "x"]),
            inner,
        )
    ),
)


@given(st.binary(max_size=60) | json_values.map(lambda value: json.dumps(value).encode()))
@example(b"[" * 16000)
@example(b'"\\' * 8000)
def test_any_bytes_are_decoded_or_refused(body):
    try:
        document = decoding.parse(body)
        decoding.device_time(decoding.claimed_time(document), ZoneInfo("UTC"), NOW)
        outcome = all(abs(v) <= 1e100 for v in decoding.decode(document, decoding.Dictionary({}, {})).values.values())
    except Fault as fault:
        outcome = fault.error.code in ("PARSE_ERROR", "SCHEMA_VALIDATION_ERROR", "PAYLOAD_SIZE_ERROR")
    assert outcome


def test_only_minus_100_to_minus_199_are_a_weather_sensors_fault_codes(names):
    assert values(names, '{"ST":[-99,-100,-199,-200]}') == {"ST0": -99, "ST3": -200}


def test_a_models_own_bit_names_come_before_the_common_ones(db):
    model = ManufacturerModel.objects.get(name="PowerStat")
    RegisterBit.objects.create(model=model, bit=20, name="door open")
    named = [dictionary.set_bits(Device(model=each), 1 << 20) for each in (model, None)]
    assert named == [["door open"], ["bit 20"]]
