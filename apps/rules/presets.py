"""Rule templates: ready-made rule groups for the common faults of a pump. Each takes one number, its limit."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import translation
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from apps.devices import ownership, stations
from apps.devices.field_errors import field_error
from apps.devices.models import Device
from apps.devices.models.equipment import MOTOR
from apps.rules import transitions
from apps.rules.models import Rule, RuleGroup

Rules = list[dict[str, object]]


@dataclass(frozen=True)
class Template:
    name: str | Promise
    limit_meaning: str | Promise  # empty if it takes no limit
    default_limit: float | None
    rules: Callable[[float, Device], Rules]
    match_type: str = "any"
    limit_of: Callable[[Device], float | None] | None = None  # from the nameplate, in place of a default limit

    def title(self, language: str) -> str:
        with translation.override(language):
            return str(self.name)

    def limit_for(self, device: Device, given: float | None) -> float | None:
        if given is not None:
            return given
        return self.limit_of(device) if self.limit_of else self.default_limit

    def rules_for(self, device: Device, given: float | None, duration_sec: int = 0) -> Rules:
        limit = self.limit_for(device, given)
        if limit is None and self.limit_meaning:
            raise field_error("limit", _("Give {}.").format(self.limit_meaning), code="required")
        if limit is not None and not self.limit_meaning:
            raise field_error("limit", _("This has no limit."), code="not_applicable")
        rules = self.rules(limit or 0, device)
        if duration_sec and any(rule.get("kind") in (transitions.SILENCE, transitions.DECLINE) for rule in rules):
            raise field_error("duration_sec", _("This template takes no duration."), code="not_applicable")
        return [rule | {"duration_sec": duration_sec} for rule in rules] if duration_sec else rules


def rated_amps(device: Device) -> float | None:
    motor = device.equipment.filter(type=MOTOR).first()
    return motor.values.get("rated_current_a") if motor else None


def _overload(device: Device) -> float | None:
    """A tenth over the nameplate current of the device's motor."""
    return round(1.1 * rated, 6) if (rated := rated_amps(device)) else None


def _underload(device: Device) -> float | None:
    """Three fifths of the nameplate current of the device's motor."""
    return round(0.6 * rated, 6) if (rated := rated_amps(device)) else None


def compare(variables: Collection[str], operator: str, limit: float, reset: float) -> Rules:
    shared = {"operator": operator, "threshold": limit, "reset_threshold": round(reset, 6)}
    return [{"variable": variable, **shared} for variable in variables]


def after_start(rules: Rules) -> Rules:
    return [rule | {"waits_for_start": True} for rule in rules]


def _bit(bit: int, value: int) -> dict[str, object]:
    return {"kind": "bit", "variable": "STATUS", "bit": bit, "operator": "==", "threshold": value}


VOLTAGES = ["VRMS_R", "VRMS_S", "VRMS_T"]
CURRENTS = ["IRMS_R", "IRMS_S", "IRMS_T"]

# The voltage limits are 230 V ± 10%, as in EN 50160.
TEMPLATES = {
    "over_voltage": Template(
        _("Over-voltage"),
        _("the highest phase voltage, in V"),
        253,
        lambda volts, _device: compare(VOLTAGES, ">", volts, volts * 0.98),
    ),
    "under_voltage": Template(
        _("Under-voltage"),
        _("the lowest phase voltage, in V"),
        207,
        lambda volts, _device: after_start(compare(VOLTAGES, "<", volts, volts * 1.02)),
    ),
    "lost_phase": Template(_("Lost phase"), "", None, lambda _limit, _device: [_bit(bit, 0) for bit in (1, 2, 3)]),
    "imbalance": Template(
        _("Voltage imbalance"),
        _("the highest imbalance, in %"),
        4,  # of the phase voltages, which is about 2% of the line voltages by which NEMA rates motors
        lambda percent, _device: compare(["VRMS_IMB"], ">", percent, percent * 0.8),
    ),
    "over_current": Template(
        _("Over-current"),
        _("the highest phase current, in A, or the motor's nameplate"),
        None,
        lambda amps, _device: after_start(compare(CURRENTS, ">", amps, amps * 0.95)),
        limit_of=_overload,
    ),
    "dry_running": Template(
        _("Dry running"),
        _("the current in A below which the running pump lifts no water"),
        None,
        lambda amps, _device: [_bit(0, 1), *after_start(compare(["IRMS_A"], "<", amps, amps * 1.05))],
        match_type="all",
        limit_of=_underload,
    ),
    "frost": Template(
        _("Frost"),
        _("the lowest air temperature, in °C"),
        2,
        lambda degrees, _device: compare(["AT"], "<", degrees, degrees + 1),
    ),
    "low_battery": Template(
        _("Low battery"),
        _("the lowest charge, in %"),
        20,
        lambda percent, _device: compare(["B_SOC"], "<", percent, percent + 10),
    ),
    "falling_efficiency": Template(
        _("Falling efficiency"),
        _("the rise in energy for a m³, in %"),
        transitions.LEAST_DECLINE,
        lambda percent, _device: [
            {"kind": transitions.DECLINE, "operator": ">=", "threshold": percent, "reset_threshold": percent / 2}
        ],
    ),
    "silence": Template(
        _("Silence"),
        _("the longest silence, in seconds"),
        3900,
        lambda seconds, _device: [{"kind": "silence", "operator": ">=", "threshold": seconds}],
    ),
}


@transaction.atomic
def create(
    name: str,
    devices: Collection[Device],
    limit: float | None,
    language: str,
    *,
    title: str = "",
    duration_sec: int = 0,
    **options: object,
) -> RuleGroup:
    stations.check_not_swapped(ownership.lock_all(Device.objects.filter(pk__in=[device.pk for device in devices])))
    template = TEMPLATES[name]
    first, *others = (template.rules_for(device, limit, duration_sec) for device in devices)
    if any(other != first for other in others):
        message = _("These devices need different limits; make a group for each.")
        raise field_error("devices", message, code="limits_differ")
    group = RuleGroup.objects.create(
        name=title or template.title(language), match_type=template.match_type, notify_on_reset=True, **options
    )
    for fields in first:
        rule = Rule(group=group, **fields)
        try:
            rule.full_clean()
        except ValidationError as error:
            raise ValidationError({"limit": [error]}) from None
        rule.save()
    group.set_devices(devices)
    return group
