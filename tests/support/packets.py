import itertools
import json
from datetime import UTC, datetime, timedelta

from apps.devices import serials

NOW = datetime(2026, 7, 14, 9, tzinfo=UTC)  # a Tuesday; noon in Istanbul
NAN = float("nan")
FULL = (
    b'{"Info":{"Command":"Timed","TimeStamp":"2026-07-14 11:50:00","ID":"46000000C47CA670","Firmware":"04.10.23"},'
    b'"Device":{"Power":{"B_IV":4.05,"B_AC":-0.2,"B_SOC":88.5,"B_CS":3},"IoT":{"Firmware":"25.30.226",'
    b'"IMEI":"356938035643809","ICCID":"899001000000000456","RSSI":21,"TAC":21004,"CELLID":40123,"WDS":28}},'
    b'"Payload":{"STATUS":15,"PUBLISH":255,"PCB_T":36.5,"PCB_H":24.0,"FQ":50.01,"VRMS":[230.0,228.0,232.0],'
    b'"IRMS":[3.0,3.1,2.9],"VHarm":[4.0,3.8,4.2],"P":[600.0,610.0,590.0],"Q":[340.0,350.0,330.0],'
    b'"S":[690.0,700.0,610.0],"AE":[0.1,0.102,0.098],"RE_G":[0.057,0.058,0.055],"WPIN":0.7,"WPOUT":5.2,"WFOUT":175.0}}'
)
_numbers = itertools.count(1)


def new_id():
    return serials.from_number(next(_numbers))


def minutes(count):
    """The time so many minutes after NOW."""
    return NOW + timedelta(minutes=count)


def packet(device_id, time=NOW, *, iot=None, info=None, **payload):
    """A packet as the firmware prints it, with a bare NAN for a failed reading."""
    stamp = time.isoformat() if isinstance(time, datetime) else time
    content = {
        "Info": {"Command": "Timed", "TimeStamp": stamp, "ID": device_id, **(info or {})},
        "Device": {"IoT": iot or {}},
        "Payload": payload,
    }
    return json.dumps(content).replace("NaN", "NAN").encode()
