"""The fields of a message's template: which device, what value, which limit and when, in the active language."""

from datetime import datetime

from django.utils.formats import number_format
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.actions import vocabulary
from apps.actions.models import Alarm
from apps.commands import lockouts
from apps.commands.models import Lockout
from apps.devices import access
from apps.devices.models import Device
from apps.rules import transitions
from apps.rules.events import GroupChanged
from apps.rules.transitions import RuleResult
from apps.telemetry.models import Variable
from apps.wells.models import Trend

SIGNS = {">=": "≥", "<=": "≤", "==": "=", "!=": "≠"}


def device_fields(device: Device, time: datetime) -> dict[str, str]:
    pattern = "%d.%m.%Y %H:%M" if get_language() == "tr" else "%Y-%m-%d %H:%M"
    return {"device": str(device), "time": time.astimezone(device.zone).strftime(pattern)}


def alarm_fields(alarm: Alarm, event: GroupChanged, *, is_reset: bool) -> dict[str, str]:
    is_stopping = bool(alarm.stop_command_id) and not is_reset
    return device_fields(alarm.device, event.time) | {
        "alarm": alarm.name,
        "readings": describe_readings(event.rules, units_of(event.rules), is_reset=is_reset),
        "outcome": describe_protection(alarm.device_id, is_stopping=is_stopping) if alarm.protected_pump else "",
    }


def units_of(rules: list[RuleResult]) -> dict[str, str]:
    variables = Variable.objects.filter(name__in=[rule.get("variable") for rule in rules])
    return dict(variables.values_list("name", "unit"))


def describe_readings(rules: list[RuleResult], units: dict[str, str], *, is_reset: bool) -> str:
    """A sentence with the value and the limit of each rule that decided."""
    known = [rule for rule in rules if rule["value"] is not None]
    deciding = [rule for rule in known if rule["verdict"] != is_reset] or known
    readings = "; ".join(_describe_reading(rule, units.get(rule.get("variable", ""), "")) for rule in deciding)
    return f"{readings[:1].upper()}{readings[1:]}." if readings else ""


def describe_waste(device: Device, user: User) -> str:
    """What a pump's falling efficiency wastes. Only those who may see its costs are told the money."""
    trend = Trend.objects.filter(station__device=device).first()
    if not trend or not trend.decline:
        return ""
    kwh = number_format(round(trend.decline.monthly_kwh), force_grouping=True)
    if trend.monthly_cost is None or not access.may_manage(user, device):
        return _("That wastes about {kwh} kWh a month.").format(kwh=kwh)
    cost = number_format(round(trend.monthly_cost), force_grouping=True)
    text = _("That wastes about {kwh} kWh a month, which cost {cost} {currency}.")
    return text.format(kwh=kwh, cost=cost, currency=trend.currency)


def describe_protection(device_id: str, *, is_stopping: bool) -> str:
    """What a protection has done to the pump, as far as that is still true."""
    sentences = [_("The pump is being stopped.")] if is_stopping else []
    lockout = lockouts.open_for_device(device_id).filter(kind=Lockout.Kind.ALARM).first()
    if lockout and lockout.clears_itself:
        sentences.append(_("The pump is locked out until the supply has been good for its rest time."))
    elif lockout:
        sentences.append(_("The pump is locked out until someone clears that."))
    return " ".join(sentences)


def _describe_reading(rule: RuleResult, unit: str) -> str:
    value = rule["value"]
    assert value is not None
    if rule["kind"] == transitions.SILENCE:
        if not rule["verdict"]:
            return _("the device is reporting")
        text = _("silent for {minutes} min, limit {limit}")
        return text.format(minutes=round(value / 60), limit=round(rule["threshold"] / 60))
    if rule["kind"] == transitions.DECLINE:
        if not rule["verdict"]:
            return _("the energy for a m³ is no longer clearly above that of the weeks before")
        return _("a m³ takes {percent}% more energy than before").format(percent=round(value))
    if rule["kind"] == transitions.BIT:
        if rule["variable"] == "STATUS" and rule["bit"] in vocabulary.BIT_STATES:
            return str(vocabulary.BIT_STATES[rule["bit"]][int(value)])
        return f"{rule['variable']} bit {rule['bit']} = {int(value)}"
    unit = {"count": "", transitions.PERCENT: "%"}.get(rule.get("statistic", ""), unit)
    limit = _format_amount(rule["threshold"], unit)
    if rule["verdict"]:
        limit = f"{SIGNS.get(rule['operator'], rule['operator'])} {limit}"
    text = _("{subject} {value}, limit {limit}")
    return text.format(subject=_describe_subject(rule), value=_format_amount(value, unit), limit=limit)


def _describe_subject(rule: RuleResult) -> str:
    name = rule["variable"]
    family, _separator, part = name.rpartition("_")
    qualifiers = []
    if name in vocabulary.QUANTITIES:
        name = str(vocabulary.QUANTITIES[name])
    elif family in vocabulary.QUANTITIES and part in vocabulary.PARTS:
        name = str(vocabulary.QUANTITIES[family])
        qualifiers.append(vocabulary.PARTS[part])
    if rule["kind"] == transitions.STATISTIC:
        qualifiers += [vocabulary.PERIODS[rule["period"]], vocabulary.STATISTICS[rule["statistic"]]]
    return f"{name} ({', '.join(map(str, qualifiers))})" if qualifiers else name


def _format_amount(value: float, unit: str) -> str:
    decimals = 2 if abs(value) >= 1 else 4
    digits = f"{value:.{decimals}f}".rstrip("0").rstrip(".")
    return f"{number_format(digits)} {unit}".strip()
