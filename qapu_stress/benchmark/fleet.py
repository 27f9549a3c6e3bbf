"""The benchmark's devices, with their people, their settings and their packets."""

import random
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.accounts.models import User
from apps.actions.models import COMMAND, Step
from apps.commands.models import STOP
from apps.core import locks
from apps.devices import serials, stations, tokens
from apps.devices.models import Authority, Device, DeviceToken, Ownership, Placement, Site
from apps.finance.models import TURKISH_EXEMPT_KW, TURKISH_LIMITS, Contract, Tariff
from apps.ops.simulator import demo
from apps.pipeline.models import CalibrationAssignment, CalibrationProfile
from apps.rules.models import Rule, RuleGroup
from qapu_stress import client
from qapu_stress.benchmark import readings

PACKETS_A_DAY = 144
OWNED_FOR = timedelta(days=500)  # longer than any history of the benchmark
OVER_VOLTAGE = "Over-voltage"
PROTECTIONS: dict[str, list[dict[str, object]]] = {
    OVER_VOLTAGE: [
        {"variable": f"VRMS_{phase}", "operator": ">", "threshold": 243, "reset_threshold": 240} for phase in "RST"
    ],
    "Over-current": [{"variable": "IRMS_A", "operator": ">", "threshold": 165, "duration_sec": 600}],
    "Imbalance": [{"variable": "VRMS_IMB", "operator": ">", "threshold": 2, "reset_threshold": 1.5}],
}
STEPS: list[dict[str, object]] = [
    {"position": 1, "channel": "inbox", "recipients": "owner"},
    {"position": 2, "channel": "inbox", "recipients": "operators"},
    {"position": 3, "channel": COMMAND, "command_id": STOP},
]
PRICE_RISES = [timedelta(days=60), timedelta(days=120)]


@transaction.atomic
def register(count: int, time_zone: str = settings.QAPU_TIME_ZONE, slot: int | None = None) -> list[Device]:
    """Create installed and protected devices, all in one lock slot if that is given."""
    rng = random.Random(1 + Device.objects.count())  # A second call makes other devices.
    since = timezone.now() - OWNED_FOR
    devices: list[Device] = []
    while len(devices) < count:
        device_id = serials.from_number(rng.getrandbits(48))
        if slot in (None, locks.slot_of(device_id)):
            devices.append(Device(device_id=device_id, ct_ratio=40, time_zone=time_zone, owned_since=since))
    Device.objects.bulk_create(devices)
    profiles = CalibrationProfile.objects.bulk_create(
        CalibrationProfile(name=device.pk, variable="IRMS", gain=rng.uniform(0.98, 1.02), offset=-0.1)
        for device in devices
    )
    CalibrationAssignment.objects.bulk_create(
        CalibrationAssignment(device=device, profile=profile) for device, profile in zip(devices, profiles, strict=True)
    )
    owners = _add_people(devices, "owner")
    _add_people(devices, "operator")
    _install(devices, owners, since)
    _protect(devices, owners)
    return devices


def _add_people(devices: list[Device], role: str) -> list[User]:
    """Through the API, hashing their passwords alone would take minutes."""
    users = User.objects.bulk_create(User(username=f"{role}-{device.pk}") for device in devices)
    Authority.objects.bulk_create(
        Authority(device=device, user=user, role=role) for device, user in zip(devices, users, strict=True)
    )
    return users


def _install(devices: list[Device], owners: list[User], since: datetime) -> None:
    owned = list(zip(devices, owners, strict=True))
    Ownership.objects.bulk_create(Ownership(device=device, owner=owner, start_time=since) for device, owner in owned)
    sites = Site.objects.bulk_create(Site(name=device.pk, owner=owner) for device, owner in owned)
    Placement.objects.bulk_create(
        Placement(site=site, device=device, start_time=since) for site, device in zip(sites, devices, strict=True)
    )


def _protect(devices: list[Device], owners: list[User]) -> None:
    station_of = {each.device_id: each for each in stations.get_or_create([device.pk for device in devices])}
    own_stations = [station_of[device.pk] for device in devices]
    for name, rules in PROTECTIONS.items():
        groups = RuleGroup.objects.bulk_create(RuleGroup(name=name, match_type="any", owner=owner) for owner in owners)
        Rule.objects.bulk_create(Rule(group=group, **rule) for group in groups for rule in rules)
        Step.objects.bulk_create(Step(group=group, author=group.owner, **step) for group in groups for step in STEPS)
        binding = RuleGroup.stations.through
        binding.objects.bulk_create(binding(rulegroup=g, station=s) for g, s in zip(groups, own_stations, strict=True))


def issue_tokens(device_ids: Iterable[str]) -> None:
    """Call this after the uploads. One upload mixes many devices' packets, and cannot show a token for each."""
    DeviceToken.objects.bulk_create(
        DeviceToken(device_id=device_id, digest=tokens.digest(client.token_of(device_id))) for device_id in device_ids
    )


def add_tariff(devices: list[Device], start: date) -> None:
    """It has three bands, two taxes, limits on reactive energy, and two price rises."""
    tariff = Tariff.objects.create(name=f"From {start} for {devices[0].pk}")
    for rises, valid_from in enumerate([start, *(start + rise for rise in PRICE_RISES)]):
        version = tariff.versions.create(valid_from=valid_from, reactive_exempt_kw=TURKISH_EXEMPT_KW, reactive_price=2)
        for limit in TURKISH_LIMITS:
            version.reactive_limits.create(**limit)
        for name, hour, price in demo.BANDS:
            version.bands.create(name=name, start=hour, price=price + rises)
        version.taxes.create(name="levy", percent=Decimal(5))
        version.taxes.create(name="VAT", percent=Decimal(20), is_compound=True)
    sites = Site.objects.filter(placements__device__in=devices)
    Contract.objects.bulk_create(Contract(site=site, tariff=tariff, start=start, power_kva=100) for site in sites)


def packets(
    devices: list[Device], end: datetime, slots: int = PACKETS_A_DAY, step_seconds: int = 600
) -> Iterator[bytes]:
    """Yield `slots` packets from each device, slot by slot and up to `end`. The default is one day."""
    rng = random.Random(2)
    end = end.astimezone(devices[0].zone)
    for slot in range(slots):
        for number, device in enumerate(devices):
            due = end - timedelta(seconds=step_seconds * (slots - slot) - step_seconds * number // len(devices))
            yield readings.timed_packet(device.pk, due, step_seconds, rng)
