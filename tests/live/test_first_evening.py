"""A client that knows only Qapu's schema takes a farmer from a phone number and a label to a deleted account."""

import io
import json
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import httpx2
import pytest
from aiopenapi3 import OpenAPI
from aiopenapi3.errors import HTTPClientError

from apps.ops.simulator import physics
from apps.ops.simulator.player import Player
from tests.support.events import Stream
from tests.support.live import PASSWORD, playing, request, wait_for
from tests.support.packets import new_id

pytestmark = pytest.mark.slow
STEPS = [{"channel": "inbox"}, {"channel": "sms"}, {"channel": "command", "command": "stop"}]


def open_session(*args, **options) -> httpx2.Client:
    """The generator reads this annotation, to decide whether its client is synchronous."""
    return httpx2.Client(*args, **options, timeout=90, trust_env=False)


def generate_client(live):
    """It checks each request and each reply against the schema."""
    url = f"{live.url}/v1/schema?format=json"
    # An object may hold any value with or without these words, but with them this generator refuses a list.
    schema = json.dumps(request(url)[1]).replace(', "additionalProperties": {}', "")
    return OpenAPI(url, json.loads(schema), session_factory=open_session, use_operation_tags=False)


def wait_for_sms(live, number, pattern):
    def find():
        return [found[0] for to, text in live.netgsm.texts if to == number and (found := re.search(pattern, text))]

    return wait_for(find)[-1]


def labelled_device(live):
    device_id = live.api("/v1/devices", {"device_id": new_id(), "rest_sec": 0})["device_id"]
    return device_id, request(f"{live.url}/v1/devices/{device_id}/claim-code", "POST", None, live.login)[1]["code"]


def register(live, app, typed, number, name, **label):
    app._.auth_code_create(data={"phone": typed, **label})
    sms_code = wait_for_sms(live, number, r"(?<=kodunuz: )\d{6}")
    account = {"phone": typed, "sms_code": sms_code, "password": PASSWORD, "first_name": name}
    app._.auth_register_create(data=account | label)
    app.authenticate(login=app._.auth_login_create(data={"username": typed, "password": PASSWORD}).token)


def test_a_farmers_first_evening(live):
    (device_id, label), (second_id, second_label) = labelled_device(live), labelled_device(live)
    path = {"device_id": device_id}
    qapu, port = ("127.0.0.1", live.stack.web.port), int(live.stack.environment["QAPU_DEVICE_PORT"])
    pump = physics.Pump(device_id, 200)  # Its number makes its SIM's, which no other test on this Qapu has.
    pump.is_running = False
    player = Player(pump, "127.6.17.1", "", ZoneInfo("Europe/Istanbul"), qapu, port, 600, str)
    app, neighbour = generate_client(live), generate_client(live)

    register(live, app, "0532 000 00 00", "+905320000000", "Ayşe", code=label.lower())
    app._.claims_create(data={"code": second_label})
    owned = {device.device_id: device.role for device in app._.devices_list().results}
    assert owned == {device_id: "owner", second_id: "owner"}
    protection = {"devices": [device_id], "actions": STEPS}
    app._.rule_templates_use(parameters={"name": "over_voltage"}, data=protection)

    opened = app._.stream_retrieve.stream()
    with closing(opened.session), playing(player) as set_fault:
        stream = Stream(opened.result)
        stream.next("pump", lambda data: data["pump"]["state"] == "off")
        asked = datetime.now(UTC).replace(microsecond=0)
        app._.devices_commands_create(parameters=path, data={"command": "start", "duration_sec": 7200})
        running = stream.next("pump", lambda data: data["pump"]["state"] == "running")
        end = datetime.fromisoformat(running["pump"]["stops_at"])
        assert asked <= end - timedelta(hours=2) <= datetime.now(UTC)

        set_fault("over_voltage", is_present=True)
        stream.next("message", lambda data: data["title"].startswith("Yüksek gerilim"))
        wait_for_sms(live, "+905320000000", "Yüksek gerilim")
        wait_for(lambda: app._.devices_retrieve(parameters=path).pump_running is False)

        app._.devices_invitations_create(parameters=path, data={"phone": "0533 000 00 00", "role": "operator"})
        wait_for_sms(live, "+905330000000", "davetiniz")
        register(live, neighbour, "533 000 0000", "+905330000000", "Mehmet")
        assert neighbour._.devices_retrieve(parameters=path).role == "operator"
        assert [role.user_name for role in app._.devices_authorities_list(parameters=path).results] == [
            "Ayşe",
            "Mehmet",
        ]

        with zipfile.ZipFile(io.BytesIO(app._.me_export_retrieve())) as archive:
            assert json.loads(archive.read("profile.json"))[0]["phone"] == "+905320000000"
            assert json.loads(archive.read("commands.json"))[0]["duration_sec"] == 7200

        app._.me_delete_create(data={"password": PASSWORD})
        stream.rest()

    with pytest.raises(HTTPClientError) as refusal:
        app._.me_retrieve()
    assert refusal.value.status_code == 401
    assert neighbour._.devices_list().results == []
    assert live.sql("SELECT count(*) FROM users WHERE phone = '+905320000000'") == [(0,)]


def post_at_once(live, path, bodies, logins=None):
    """Send each body from an address of its own, so that only the code's or the number's lock can order them."""

    def post(position):
        login = logins[position] if logins else None
        return request(live.url + path, "POST", json.dumps(bodies[position]), login, f"127.7.0.{position + 1}")[0]

    with ThreadPoolExecutor(len(bodies)) as pool:
        return sorted(pool.map(post, range(len(bodies))))


def test_parallel_requests_pass_no_limit_and_use_a_code_once(live):
    asking = {"phone": "+905340000000", "code": labelled_device(live)[1]}
    assert post_at_once(live, "/v1/auth/code", [asking] * 12) == [204] * 5 + [429] * 7
    post_at_once(live, "/v1/auth/login/code", [{"phone": asking["phone"], "sms_code": "wrong"}] * 12)
    assert live.sql("SELECT wrong_guesses FROM phone_codes WHERE phone = %s", asking["phone"]) == [(5,)]

    logins = [live.add_owner(f"claimant{n}@example.com", labelled_device(live)[0]).login for n in range(4)]
    statuses = post_at_once(live, "/v1/claims", [{"code": asking["code"]}] * 4, logins)
    assert [status == 201 for status in statuses] == [True, False, False, False]
    assert statuses[-1] < 500
