"""The guard is tested with a fake resolver and a connect that only records, so nothing is ever sent."""

import socket
import threading
from contextlib import suppress
from ipaddress import ip_network

import pytest

from apps.core import outbound
from apps.core.envelope import Fault
from apps.devices.models import Sim

PUBLIC = "93.184.216.34"
FORBIDDEN = [
    *(
        "127.0.0.1",
        "::1",
        "0.0.0.0",
        "::",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.1.1",
        "fe80::1",
        "fd00::1",
    ),
    *(
        "100.64.0.1",
        "::ffff:100.64.0.1",
        "::ffff:127.0.0.1",
        "::7f00:1",
        "64:ff9b::a01:203",
        "2002:a01:203::",
        "224.0.0.1",
    ),
]


@pytest.fixture
def network(db, monkeypatch):
    """`answers` are what successive look-ups give, and `dialled` the addresses that a connection was tried to."""

    class Network:
        answers, dialled = [], []

    def resolve(*_, **__):
        return [(0, 0, 0, "", (address, 0)) for address in Network.answers.pop(0)]

    def connect(address, *_, **__):
        Network.dialled.append(address[0])
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket, "create_connection", connect)
    return Network


def code_of(url="https://partner.example/hook"):
    with pytest.raises(Fault) as raised:
        outbound.post(url, b"{}", {})
    return raised.value.error.code


@pytest.mark.parametrize("address", FORBIDDEN)
def test_a_name_with_any_address_that_is_not_public_is_not_called(network, address):
    network.answers = [[PUBLIC, address]]
    assert code_of() == "FORBIDDEN_ADDRESS"
    assert network.dialled == []


@pytest.mark.parametrize("known_as", ["a SIM's", "in a device network"])
def test_a_devices_public_address_is_not_called(network, settings, known_as):
    if known_as == "a SIM's":
        Sim.objects.create(iccid="899001000000000999", static_ip=PUBLIC)
    else:
        settings.QAPU_DEVICE_NETWORKS = [ip_network(PUBLIC)]
    network.answers = [[f"::ffff:{PUBLIC}"]]
    assert code_of() == "FORBIDDEN_ADDRESS"
    assert network.dialled == []


def test_the_checked_address_is_the_one_that_is_dialled_and_a_proxy_setting_is_ignored(network, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    network.answers = [[PUBLIC], ["127.0.0.1"]]
    assert code_of() == "UNREACHABLE"
    assert network.dialled == [PUBLIC]


def test_the_operator_can_allow_a_range(network, settings):
    settings.QAPU_OUTBOUND_NETWORKS = [ip_network("127.5.0.0/16")]
    network.answers = [["127.5.0.1"]]
    assert code_of() == "UNREACHABLE"
    assert network.dialled == ["127.5.0.1"]


def test_a_redirect_is_not_followed(db, web):
    web.answer = lambda request: (307, b"", {"Location": f"{web.url}/elsewhere"})
    assert code_of(web.url) == "REFUSED"
    assert len(web.requests) == 1


def test_a_server_that_dribbles_is_cut_off(db, web, monkeypatch):
    monkeypatch.setattr(outbound, "TIMEOUT_SECONDS", 0.2)
    done = threading.Event()

    def dribble():
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX: ")
            while not done.wait(0.02):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=dribble, daemon=True).start()
        assert code_of(f"http://127.0.0.1:{server.getsockname()[1]}") == "UNREACHABLE"
        done.set()
