"""Takes packets from an MQTT broker. A message is acknowledged only once it is committed, or refused for good."""

import logging
import queue
import threading
from contextlib import suppress
from itertools import groupby
from urllib.parse import SplitResult, unquote, urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, InterfaceError, close_old_connections
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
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
TOPICS = ("qapu/+/up", "qapu/+/status")
MAX_IN_FLIGHT = 500
NEVER_EXPIRES = 0xFFFFFFFF

Delivery = tuple[int, paho.MQTTMessage]  # The number is that of the connection on which the message came.


def parse_url(text: str) -> SplitResult:
    with suppress(ValueError):
        if (url := urlsplit(text)).scheme in PORTS and url.hostname and url.port != 0:
            return url
    raise ImproperlyConfigured("QAPU_MQTT_URL must be mqtt:// or mqtts://, then [user:password@]host[:port].")


class Bridge:
    def __init__(self, url: str) -> None:
        self.url = parse_url(url)
        self.stopping = threading.Event()
        self.inbox: queue.SimpleQueue[Delivery] = queue.SimpleQueue()
        self.connection_number = 0
        self.problem = self.reported_problem = ""
        self.client = paho.Client(CallbackAPIVersion.VERSION2, CLIENT_ID, protocol=paho.MQTTv5, manual_ack=True)
        if self.url.username is not None:
            self.client.username_pw_set(unquote(self.url.username), unquote(self.url.password or "") or None)
        if self.url.scheme == "mqtts":
            self.client.tls_set(settings.QAPU_MQTT_CA_FILE or None)
        self.client.reconnect_delay_set(1, 10)
        self.client.on_connect = self._on_connect
        self.client.on_subscribe = self._on_subscribe
        self.client.on_connect_fail = self.client.on_disconnect = self._on_disconnect
        self.client.on_message = lambda _client, _data, message: self.inbox.put((self.connection_number, message))

    def _on_connect(self, client: paho.Client, _data: object, _flags: object, reason: ReasonCode, *_: object) -> None:
        self.connection_number += 1
        self.problem = f"The broker refused us: {reason}." if reason.is_failure else ""
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        client.subscribe([(topic, options) for topic in TOPICS])

    def _on_disconnect(self, *_: object) -> None:
        self.problem = self.problem or "The broker cannot be reached, is not trusted, or hangs up on us."

    def _on_subscribe(self, _client: object, _data: object, _id: int, reasons: list[ReasonCode], *_: object) -> None:
        if refused := [reason for reason in reasons if reason.value != 1]:
            self.problem = f"The broker did not grant a subscription with QoS 1: {refused[0]}."

    def run(self) -> None:
        session = Properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval = NEVER_EXPIRES
        session.ReceiveMaximum = MAX_IN_FLIGHT
        port = self.url.port or PORTS[self.url.scheme]
        self.client.connect_async(str(self.url.hostname), port, keepalive=30, clean_start=False, properties=session)
        self.client.loop_start()
        try:
            while not self.stopping.is_set():
                self._commit(self._take_deliveries())
        finally:
            self.client.disconnect()
            self.client.loop_stop()

    def _take_deliveries(self) -> list[Delivery]:
        deliveries = []
        with suppress(queue.Empty):
            deliveries.append(self.inbox.get(timeout=0.5))
            while len(deliveries) < MAX_IN_FLIGHT:
                deliveries.append(self.inbox.get_nowait())
        return deliveries

    def _commit(self, deliveries: list[Delivery]) -> None:
        """Store the messages, retrying for as long as PostgreSQL is down, and then acknowledge them."""
        while True:
            try:
                close_old_connections()
                self._report_problem()
                store([message for _, message in deliveries])
                break
            except (DatabaseError, InterfaceError) as error:
                if not sql.is_outage(error):
                    raise
                log.warning("PostgreSQL is down; the broker keeps the packets: %s", error)
                if self.stopping.wait(2):
                    return
        for number, message in deliveries:
            if number == self.connection_number:  # After a reconnect it is redelivered, and its id may be another's.
                self.client.ack(message.mid, message.qos)

    def _report_problem(self) -> None:
        if (problem := self.problem) and problem != self.reported_problem:
            log.error(problem)
            publish_throttled(events.BrokerFailed(Cause(), Error("MQTT_ERROR", problem, retryable=True)))
        self.reported_problem = problem


def store(messages: list[paho.MQTTMessage]) -> None:
    for (is_packet, is_redelivery), group in groupby(messages, key=lambda each: (each.topic.endswith("/up"), each.dup)):
        payloads = [(printable(each.topic.split("/")[1].upper(), 21), bytes(each.payload)) for each in group]
        if is_packet:
            broker = Sender(None, is_broker=True, is_redelivery=is_redelivery)
            intake.accept_individually([Receipt(payload, broker, device_id) for device_id, payload in payloads])
            continue
        for device_id, payload in payloads:
            if (state := payload.strip().lower()) in (b"online", b"offline"):
                connectivity.record_session(device_id, is_connected=state == b"online")
