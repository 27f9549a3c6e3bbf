"""The demo's integrations: a partner that receives webhooks, and a weather station that sends by MQTT."""

import asyncio
import re
from collections.abc import Callable
from contextlib import closing, suppress
from urllib.parse import urlsplit

from django.conf import settings
from django.utils import timezone
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from apps.ops.simulator.physics import WeatherStat

PARTNER = "127.77.255.1"


async def run_partner(port: int, log: Callable[[str], object]) -> None:
    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError), closing(writer):
            length = re.search(rb"(?i)content-length: (\d{1,6})", await reader.readuntil(b"\r\n\r\n"))
            body = await reader.readexactly(int(length[1]) if length else 0)
            log(f"the partner received {body[:200]!r}")
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    await (await asyncio.start_server(receive, PARTNER, port)).serve_forever()


async def run_mqtt_station(station: WeatherStat) -> None:
    url = urlsplit(settings.QAPU_MQTT_URL)
    topic = f"qapu/{station.device_id}"
    client = paho.Client(CallbackAPIVersion.VERSION2, station.device_id)
    client.username_pw_set(url.username, url.password)
    client.will_set(f"{topic}/status", "offline", qos=1, retain=True)

    @client.connect_callback()
    def publish_online(*_: object) -> None:
        client.publish(f"{topic}/status", "online", qos=1, retain=True)

    client.connect_async("127.0.0.1", url.port or 1883)
    client.loop_start()
    while True:
        await asyncio.sleep(15)
        client.publish(f"{topic}/up", station.encode(station.read_content(timezone.localtime(), "Timed")), qos=1)
        station.amounts.clear()
