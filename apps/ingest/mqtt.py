"""Takes packets from an MQTT broker. A message is acknowledged only once it is committed, or refused for good."""

import logging
import queue
import threading
from contextlib import suppress
from itertools import groupby
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, InterfaceError, close_old_connections
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from apps.core import sql
from apps.core.envelope import Cause, Error, printable
from apps.core.publishing import publish_throttled
from apps.heartbeat import connectivity
from apps.ingest import events, intake
from apps.ingest.admission import Sender
from apps.ingest.receipt import Receipt

log = logging.getLogger(__name__)
PORTS = {"mqtt": 1883, "mqtts": 8883}
CLIENT_ID = "qapu-ingest"
PACKETS, STATES = "qapu/+/up", "qapu/+/status"
IN_FLIGHT = 500
FOR_EVER = 0xFFFFFFFF


def address(text: str) -> Any:
    with suppress(ValueError):
        if (url := urlsplit(text)).scheme in PORTS and url.hostname and url.port != 0:
            return url
    raise ImproperlyConfigured("QAPU_MQTT_URL must be mqtt:// or mqtts://, then [user:password@]host[:port].")


class Bridge:
    def __init__(self, text: str) -> None:
        self.url, self.stopping = address(text), threading.Event()
        self.inbox: queue.SimpleQueue[tuple[int, paho.MQTTMessage]] = queue.SimpleQueue()
        self.connection_number, self.problem, self.reported = 0, "", ""
        self.client = paho.Client(CallbackAPIVersion.VERSION2, CLIENT_ID, protocol=paho.MQTTv5, manual_ack=True)
        self.client.username_pw_set(
            self.url.username and unquote(self.url.username), unquote(self.url.password or "") or None
        )
        if self.url.scheme == "mqtts":
            self.client.tls_set(settings.QAPU_MQTT_CA_FILE or None)
        self.client.reconnect_delay_set(1, 10)
        self.client.on_connect, self.client.on_subscribe = self._connected, self._subscribed
        self.client.on_connect_fail = self.client.on_disconnect = self._lost
        self.client.on_message = lambda _client, _data, message: self.inbox.put((self.connection_number, message))

    def _connected(self, client: paho.Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        self.connection_number += 1
        self.problem = f"The broker refused us: {reason}." if reason.is_failure else ""
        once = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        client.subscribe([(PACKETS, once), (STATES, once)])

    def _lost(self, *_: Any) -> None:
        self.problem = self.problem or "The broker cannot be reached, is not trusted, or hangs up on us."

    def _subscribed(self, _client: Any, _data: Any, _id: int, reasons: list[Any], _properties: Any) -> None:
        if refused := [reason for reason in reasons if reason.value != 1]:
            self.problem = f"The broker did not grant a subscription with QoS 1: {refused[0]}."

    def run(self) -> None:
        session = Properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval, session.ReceiveMaximum = FOR_EVER, IN_FLIGHT
        port = self.url.port or PORTS[self.url.scheme]
        self.client.connect_async(self.url.hostname, port, keepalive=30, clean_start=False, properties=session)
        self.client.loop_start()
        try:
            taken: list[tuple[int, paho.MQTTMessage]] = []
            while not self.stopping.is_set():
                taken = [] if self._commit(taken := taken or self._take()) else taken
        finally:
            self.client.disconnect()
            self.client.loop_stop()

    def _take(self) -> list[tuple[int, paho.MQTTMessage]]:
        taken = []
        with suppress(queue.Empty):
            taken.append(self.inbox.get(timeout=0.5))
            while len(taken) < IN_FLIGHT:
                taken.append(self.inbox.get_nowait())
        return taken

    def _commit(self, taken: list[tuple[int, paho.MQTTMessage]]) -> bool:
        try:
            close_old_connections()
            self._report()
            store([message for _, message in taken])
        except (DatabaseError, InterfaceError) as error:
            if not sql.is_outage(error):
                raise
            log.warning("PostgreSQL is away; the broker keeps the packets: %s", error)
            self.stopping.wait(2)
            return False
        for number, message in taken:
            if number == self.connection_number:  # after a reconnect it comes again, and its id may be another's
                self.client.ack(message.mid, message.qos)
        return True

    def _report(self) -> None:
        if (problem := self.problem) and problem != self.reported:
            log.error(problem)
            publish_throttled(events.BrokerFailed(Cause(), Error("MQTT_ERROR", problem, retryable=True)))
        self.reported = problem


def store(messages: list[paho.MQTTMessage]) -> None:
    for (is_packet, is_repeat), grouped in groupby(messages, key=lambda each: (each.topic.endswith("/up"), each.dup)):
        some = list(grouped)
        owners = [printable(message.topic.split("/")[1].upper(), 21) for message in some]
        if is_packet:
            broker = Sender(None, is_broker=True, is_repeating=is_repeat)
            intake.accept_individually(
                [Receipt(bytes(m.payload), broker, name) for m, name in zip(some, owners, strict=True)]
            )
        else:
            for owner, message in zip(owners, some, strict=True):
                if (state := message.payload.strip().lower()) in (b"online", b"offline"):
                    connectivity.record_session(owner, is_connected=state == b"online")
