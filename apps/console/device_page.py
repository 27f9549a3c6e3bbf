"""What a device's page shows."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.actions import alarms
from apps.automation.models import Automation
from apps.commands import lockouts, overview
from apps.commands.models import Reason
from apps.console import device_people, variables
from apps.console.variables import Described
from apps.devices import ownership, stations
from apps.devices.models import Device
from apps.heartbeat import connectivity
from apps.ingest import advice
from apps.ingest.models import RefusedPacket
from apps.ledger.models import Head
from apps.pipeline import recipes
from apps.pipeline.models import CalibrationProfile
from apps.rules import bindings
from apps.rules.models import RuleGroup
from apps.telemetry import catalogue, dictionary, latest, notices, staleness

HEADLINES = {"VRMS_A": _("Voltage"), "IRMS_A": _("Current"), "P_TOT": _("Power"), "AT": _("Air temperature")}
SHOWN_SEPARATELY = (Reason.LOCKED_OUT, Reason.INACTIVE)
MAX_LISTED = 8


class Value(NamedTuple):
    variable: Described
    value: float
    time: datetime
    is_stale: bool


def live_context(device: Device) -> dict[str, object]:
    """Returns what an open page asks for again every few seconds."""
    now = timezone.now()
    newest = latest.load([device.pk])[device.pk]
    pump = overview.describe_pumps([device.pk], now).get(device.pk)
    stale = staleness.find_stale(newest, pump.is_running if pump else None, now)
    values = {}
    for variable in variables.describe(newest):
        time, value, *_flag = newest[variable.code]
        values[variable.code] = Value(variable, value, datetime.fromtimestamp(time, UTC), variable.code in stale)
    faults = {fault.variable: fault.code for fault in latest.current_faults(device.pk, newest)}
    last_seen = device.contact.last_seen if hasattr(device, "contact") else None
    return {
        "device": device,
        "zone": device.zone,
        "last_seen": last_seen,
        "is_silent": last_seen and now - last_seen > staleness.MAX_AGE,
        "pump": pump,
        "obstacles": [each for each in (pump.blocked_by if pump else []) if each.reason not in SHOWN_SEPARATELY],
        "connection": connectivity.of_device(device),
        "lockouts": lockouts.open_for_device(device.pk).select_related("created_by").order_by("id"),
        "successor": stations.successors([device.pk]).get(device.pk),
        "headlines": [(label, values[name]) for name, label in HEADLINES.items() if name in values],
        "values": list(values.values()),
        "status": dictionary.set_bits(device, int(newest["STATUS"][1])) if "STATUS" in newest else [],
        "is_status_stale": "STATUS" in stale,
        "faults": [(variable, faults[variable.code]) for variable in variables.describe(faults)],
        "alarms": alarms.with_pump_state(device.alarms.order_by("-id"))[:MAX_LISTED],
        "commands": device.commands.select_related("requested_by").order_by("-id")[:MAX_LISTED],
        "refusals": _refusals(device),
    }


def _refusals(device: Device) -> list[tuple[RefusedPacket, str]]:
    """A packet with a mistyped id belongs to the device whose token or SIM came with it."""
    packets = RefusedPacket.objects.filter(Q(device_id=device.pk) | Q(device_id=None, sender_device_id=device.pk))
    return [(packet, advice.title_of(packet, is_registered=True)) for packet in packets.order_by("-id")[:MAX_LISTED]]


def context(device: Device, user: User) -> dict[str, object]:
    return live_context(device) | {
        "owner": ownership.owner_of(device),
        "people": device_people.ways_by_person(device, user),
        "notices": notices.of_device(device, device.owned_since, None),
        "placement": device.placements.filter(end_time=None).first(),
        "has_ledger": Head.objects.filter(device=device).exists(),
        "profiles": _profiles_in_force(device),
        "notes": device.notes.select_related("author").order_by("-id")[:MAX_LISTED],
        "groups": bindings.groups_of([device.pk])[device.pk],
        "inactive_groups": RuleGroup.objects.filter(stations__device=device, is_active=False),
        "schedules": Automation.objects.filter(station__device=device, is_active=True),
        "parts": [
            *((_("SIM"), row.sim_id, row) for row in _newest(device.simassignments.all())),
            *((_("modem"), row.modem_id, row) for row in _newest(device.modemassignments.all())),
            *((_("firmware"), row.firmware_id, row) for row in _newest(device.firmwareassignments.all())),
        ],
    }


def _newest(assignments: QuerySet) -> QuerySet:
    return assignments.order_by("-start_time", "-id")[:MAX_LISTED]


def _profiles_in_force(device: Device) -> list[tuple[CalibrationProfile, list[str]]]:
    """Returns each profile that wins for some variable, with those of its family for which another one wins."""
    won = defaultdict(set)
    for name, profile in recipes.current([device.pk])[device.pk].profiles.items():
        won[profile.id].add(name)
    return [
        (profile, [name for name in catalogue.FAMILIES.get(profile.variable, []) if name not in won[profile.pk]])
        for profile in CalibrationProfile.objects.filter(pk__in=won).order_by("variable")
    ]
