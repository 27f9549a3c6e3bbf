"""MQTT ingest, against a real Mosquitto with the access list of the docs."""

import socket
import textwrap
from contextlib import contextmanager

import pytest
from paho.mqtt import client as paho

from qapu_project.home import ROOT
from qapu_project.launcher.broker import ACCESS
from tests.live.conftest import MQTT_DEVICES
from tests.support.live import ago, held, kill_at_the_gate, wait_for
from tests.support.packets import packet


@contextmanager
def connected(live, *, is_registered=True):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.id = MQTT_DEVICES.pop()
    if is_registered:
        live.api("/v1/devices", {"device_id": client.id})
    wait_for(lambda: "(p5, c0" in live.broker_log.read_text())  # Qapu has opened its session.
    client.username_pw_set(client.id, "device")
    client.will_set(f"qapu/{client.id}/status", "offline", qos=1, retain=True)
    client.connect("127.0.0.1", live.broker_port)
    client.loop_start()
    wait_for(client.is_connected)

    def send(body, to=client.id, topic="up"):
        client.publish(f"qapu/{to}/{topic}", body, qos=1).wait_for_publish(30)

    client.send = send
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


@pytest.mark.slow
def test_packets_sent_while_the_process_is_down_or_dies_before_its_commit_are_stored_once(live):
    with connected(live) as device:
        device.send(packet(device.id, ago(9), AE_TOT=1))
        wait_for(lambda: live.series(device.id, "AE_DELTA"))
        live.stack.supervisor.stop("mqtt")
        for body in [packet(device.id, ago(8), AE_TOT=2)] * 2:
            device.send(body)
        with held(live, "raw_data", f"NEW.device_id = '{device.id}'"):
            live.stack.supervisor.start("mqtt")
            kill_at_the_gate(live, "mqtt")
        device.send(packet(device.id, ago(7), AE_TOT=4))
        wait_for(lambda: 4 in live.series(device.id, "AE_DELTA"))
    assert live.series(device.id, "AE_DELTA") == [1, 2, 4]


def test_a_packet_counts_only_on_its_own_registered_devices_topic_and_a_bad_one_blocks_nothing(live):
    with connected(live) as device, connected(live) as victim, connected(live, is_registered=False) as stranger:
        stranger.send(packet(stranger.id, ago(0), AT=1))
        stranger.send(packet(victim.id, ago(0), AT=1), to=victim.id)  # The access list stops this one.
        device.send(packet(victim.id, ago(0), AT=1))
        device.send(b"\x00 not a packet")
        device.send(packet(device.id, ago(0), AT=2))
        wait_for(lambda: live.series(device.id, "AT"))
    refused = live.sql(
        "SELECT message FROM refused_packets WHERE device_id = ANY(%s) ORDER BY id", [device.id, stranger.id]
    )
    assert len(refused) == 3
    assert "none enrols itself over MQTT" in refused[0][0]
    assert "not its topic's device" in refused[1][0]
    assert live.series(victim.id, "AT") == []


def test_a_session_and_its_last_will_feed_the_connectivity_state(live):
    with connected(live) as device:
        device.send("online", topic="status")
        wait_for(lambda: live.api(f"/v1/devices/{device.id}/connectivity")["state"] == "online")
        device.socket().shutdown(socket.SHUT_RDWR)
        wait_for(lambda: live.api(f"/v1/devices/{device.id}/connectivity")["state"] == "offline")


def test_the_docs_give_the_access_list_that_is_tested():
    assert textwrap.dedent(ACCESS) in (ROOT / "docs" / "partners" / "mqtt.md").read_text()
