"""The demo: a small cooperative with a month of history, rules, schedules, a partner and a firmware rollout."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Sequence
from contextlib import closing, suppress
from datetime import date, time, timedelta
from decimal import Decimal
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from apps.accounts.models import Project, User
from apps.actions.models import Step
from apps.automation import planning
from apps.automation.models import Automation, SkipCondition
from apps.devices import installation_dates, ownership, tokens
from apps.devices.models import Device, Site
from apps.egress import policies
from apps.egress.models import Policy
from apps.finance.models import TURKISH_EXEMPT_KW, TURKISH_LIMITS, Tariff
from apps.fota import rollouts
from apps.fota.models import Image, Rollout
from apps.ingest import intake
from apps.ingest.admission import Sender
from apps.ingest.receipt import Receipt
from apps.ops.simulator import cooperative, firmware, fleet, history, physics, story
from apps.ops.simulator.fleet import Episode
from apps.ops.simulator.player import Player
from apps.pipeline import backlog
from apps.rules import presets

PUMPS, STATIONS = 4, 2
PROJECT = "Demo farm"
PARTNER = "127.77.255.1"  # It receives the demo's webhooks.
QUIET_SECONDS = 20  # The episodes come after these.
EPISODES = [Episode("over_voltage", 1, 5, 35), Episode("frost", PUMPS + 1, 50, 280)]
BANDS = [("day", time(6), Decimal("3.10")), ("peak", time(17), Decimal("5.25")), ("night", time(22), Decimal("1.70"))]


def models() -> list[physics.WeatherStat]:
    """The first pump runs, to be stopped by its alarm; the others wait for their schedules."""
    made = fleet.models(PUMPS, STATIONS)
    for model in made[1:]:
        model.is_running = False
    for number, fault in story.LASTING_FAULTS.items():
        made[number - 1].faults.add(fault)
    return made


@transaction.atomic
def prepare(log: Callable[[str], object]) -> None:
    simulated = models()
    devices = fleet.register(simulated)
    partner_url = f"http://{PARTNER}:{settings.QAPU_DEVICE_PORT}/qapu"  # The port is new at each start.
    if Project.objects.filter(name=PROJECT).exists():
        feeds = Policy.objects.filter(target_url__contains=PARTNER)
        feeds.update(target_url=partner_url, resume_time=None)
        return
    log("Making the demo's fleet, with a month of history ...")
    project = Project.objects.create(name=PROJECT)
    by_mqtt = fleet.register([_mqtt_station()]) if settings.QAPU_MQTT_URL else []
    Device.objects.update(project=project)
    owner = User.objects.create_user("demo-owner", language="en")  # Without a password, nobody can log in as it.
    end = timezone.now().astimezone(devices[0].zone).replace(second=0, microsecond=0) - timedelta(minutes=5)
    start = story.start_of(end)
    for device in devices + by_mqtt:
        installation_dates.install_since(device, owner, None, start - timedelta(1))
    add_tariff(devices[:PUMPS], owner)
    cooperative.add(project, owner, devices[:PUMPS], end)
    _add_rules(devices, owner)
    _add_schedules(devices, owner)
    for device, model in zip(devices, simulated, strict=True):
        sender = Sender(fleet.address_of(model), tokens.issue(device, by="demo"))
        packets = list(history.packets(model, story.phases(model, end), start, end))
        for first in range(0, len(packets), 1000):
            intake.accept([Receipt(packet, sender) for packet in packets[first : first + 1000]])
    _add_partner(project, partner_url, owner)
    _add_rollout(devices[2:PUMPS], owner)


def run_others(players: Sequence[Player], port: int, log: Callable[[str], object]) -> list[Coroutine[None, None, None]]:
    """Return coroutines for the episodes, the partner, the manager and, if there is a broker, an MQTT station."""
    playing = [_run_episodes(players), _run_partner(port, log), cooperative.issue_statements(PROJECT, log)]
    if settings.QAPU_MQTT_URL and Device.objects.filter(pk=(station := _mqtt_station()).device_id).exists():
        playing.append(_run_mqtt_station(station))
    return playing


async def _run_episodes(players: Sequence[Player]) -> None:
    """They wait for the history. A fault that ended while its packets queued behind that would stop no pump."""
    await asyncio.sleep(QUIET_SECONDS)
    while await asyncio.to_thread(_is_history_waiting):
        await asyncio.sleep(1)
    fleet.schedule(players, EPISODES)


def _is_history_waiting() -> bool:
    with closing(connection):
        return backlog.unfinished().filter(backlog=True).exists()


async def _run_partner(port: int, log: Callable[[str], object]) -> None:
    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError), closing(writer):
            length = re.search(rb"(?i)content-length: (\d{1,6})", await reader.readuntil(b"\r\n\r\n"))
            body = await reader.readexactly(int(length[1]) if length else 0)
            log(f"the partner received {body[:200]!r}")
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    await (await asyncio.start_server(receive, PARTNER, port)).serve_forever()


async def _run_mqtt_station(station: physics.WeatherStat) -> None:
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


def _mqtt_station() -> physics.WeatherStat:
    return fleet.models(0, STATIONS + 1)[-1]


def add_tariff(pumps: list[Device], owner: User) -> None:
    start = date(2020, 1, 1)
    tariff = Tariff.objects.create(name="Made-up prices")
    version = tariff.versions.create(valid_from=start, reactive_exempt_kw=TURKISH_EXEMPT_KW, reactive_price="1.50")
    for limit in TURKISH_LIMITS:
        version.reactive_limits.create(**limit)
    for name, hour, price in BANDS:
        version.bands.create(name=name, start=hour, price=price)
    for device in pumps:
        site = Site.objects.create(name=device.name, owner=owner)
        site.contracts.create(tariff=tariff, start=start, power_kva=100)
        ownership.place(device, site)


def _add_partner(project: Project, url: str, by: User) -> None:
    shape = "{well: device.name, day: data.start, kwh: data.values.AE_DELTA.sum, revision: data.revision}"
    policy = Policy(project=project, name="Irrigation union", target_system="ERP", target_url=url, period="1d")
    policy.transform_profile = f"data.values.AE_DELTA && {shape}"
    policies.prepare(policy, "")
    policies.save(policy, by)


def _add_rollout(devices: list[Device], by: User) -> None:
    image = Image(id=411, version="04.11.00", model_id=devices[0].model_id, is_released=True)
    image.fill(firmware.image(image.version))
    image.save()
    rollouts.start(Rollout(image=image, first_wave=1), devices, by)


def _add_rules(devices: list[Device], owner: User) -> None:
    stopping = {"over_voltage": None, "lost_phase": None, "over_current": physics.RATED_AMPS * 1.15, "dry_running": 70}
    for name, limit in stopping.items():
        group = presets.create(name, devices[:PUMPS], limit, owner.language)
        Step.objects.create(group=group, position=1, channel="command", command_id="stop", author=owner)
        for position, channel in enumerate(("inbox", "email"), start=2):
            Step.objects.create(group=group, position=position, channel=channel, author=owner)
    for name, watched in (("frost", devices[PUMPS:]), ("low_battery", devices), ("silence", devices)):
        presets.create(name, watched, None, owner.language)


def _add_schedules(devices: list[Device], owner: User) -> None:
    soon = (timezone.now() + timedelta(seconds=70)).astimezone(devices[1].zone).replace(microsecond=0)
    often = {"kind": "interval", "date": soon.date(), "time": soon.time(), "interval_sec": 900}
    nightly = {"kind": "weekly", "weekdays": [1, 2, 3, 4, 5, 6, 7], "time": time(22), "duration_sec": 6 * 3600}
    drip, night, dry_days, weather = (device.station for device in devices[1 : PUMPS + 1])
    planning.save(Automation(station=drip, name="Drip line", command_id="start", duration_sec=300, **often), owner)
    planning.save(Automation(station=night, name="Night irrigation", command_id="start", **nightly), owner)
    rain = SkipCondition(station=weather, variable="RA", statistic="sum", hours=24, operator=">", threshold=10)
    daily = nightly | {"time": (soon + timedelta(minutes=2)).time().replace(second=0)}
    planning.save(Automation(station=dry_days, name="Unless it has rained", command_id="start", **daily), owner, [rain])
