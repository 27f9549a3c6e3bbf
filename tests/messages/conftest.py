import json
from functools import cache
from ipaddress import ip_network

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from apps.core.envelope import Cause
from apps.notifications import composing
from apps.notifications.models import Kind
from tests.support.providers import Firebase


@cache
def private_key():
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


@pytest.fixture
def firebase(settings, tmp_path):
    settings.QAPU_OUTBOUND_NETWORKS = [ip_network("127.0.0.1/32")]
    with Firebase() as server:
        account = {"project_id": "farm", "client_email": "qapu@farm.example", "private_key": private_key()}
        (tmp_path / "account.json").write_text(json.dumps(account | {"token_uri": f"{server.url}/token"}))
        settings.QAPU_FCM_CREDENTIALS, settings.QAPU_FCM_URL = str(tmp_path / "account.json"), server.url
        yield server


@pytest.fixture
def farmer(qapu):
    return qapu.add_person(phone="+905550000000")


@pytest.fixture
def tell(qapu, farmer):
    """Send the farmer a text on a channel, and return its message."""

    def send(channel, text="Şanlıurfa"):
        cause, fields = Cause(), {"subject": "Şanlıurfa"}
        message = composing.notify(
            farmer.user, channel, Kind.REMINDER, fields, key=cause.trace_id, cause=cause, body=text
        )
        qapu.work()
        message.refresh_from_db()
        return message

    return send
