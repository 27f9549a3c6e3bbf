"""The fields of a message's template: which device, what value, which limit and when, in local time."""

from datetime import datetime

from apps.actions import vocabulary as words
from apps.actions.models import Alarm
from apps.commands import lockouts
from apps.commands.models import Lockout, Reason
from apps.devices.models import Device
from apps.rules import transitions
from apps.rules.events import GroupChanged
from apps.rules.transitions import RuleResult
from apps.telemetry.models import Variable

SIGNS = {">=": "≥", "<=": "≤", "==": "=", "!=": "≠"}


def say(pair: words.Words, language: str) -> str:
    return pair[words.LANGUAGES.index(language)]


def local_time(time: datetime, device: Device, language: str) -> str:
    return time.astimezone(device.zone).strftime("%d.%m.%Y %H:%M" if language == "tr" else "%Y-%m-%d %H:%M")


def _amount(value: float, unit: str, language: str) -> str:
    digits = f"{value:.{2 if abs(value) >= 1 else 4}f}".rstrip("0").rstrip(".")
    return f"{digits.replace('.', ',') if language == 'tr' else digits} {unit}".strip()


def _subject(rule: RuleResult, language: str) -> str:
    variable = rule["variable"]
    family, _, part = variable.rpartition("_")
    qualifiers = []
    if variable in words.QUANTITIES:
        variable = say(words.QUANTITIES[variable], language)
    elif family in words.QUANTITIES and part in words.PARTS:
        variable, qualifiers = say(words.QUANTITIES[family], language), [words.PARTS[part]]
    if rule["kind"] == transitions.STATISTIC:
        qualifiers += [words.PERIODS[rule["period"]], words.STATISTICS[rule["statistic"]]]
    return f"{variable} ({', '.join(say(pair, language) for pair in qualifiers)})" if qualifiers else variable


def _reading(rule: RuleResult, unit: str, language: str) -> str:
    value, limit = rule["value"], say(words.LIMIT, language)
    assert value is not None
    if rule["kind"] == transitions.SILENCE:
        silent = f"{say(words.SILENT, language).format(round(value / 60))}, {limit} {round(rule['threshold'] / 60)}"
        return silent if rule["verdict"] else say(words.HEARD, language)
    if rule["kind"] == transitions.BIT:
        state = words.STATES.get(rule["bit"]) if rule["variable"] == "STATUS" else None
        return say(state[int(value)], language) if state else f"{rule['variable']} bit {rule['bit']} = {int(value)}"
    unit = {"count": "", transitions.PERCENT: "%"}.get(rule.get("statistic", ""), unit)
    sign, threshold = SIGNS.get(rule["operator"], rule["operator"]), _amount(rule["threshold"], unit, language)
    crossed = f"{sign} {threshold}" if rule["verdict"] else threshold
    return f"{_subject(rule, language)} {_amount(value, unit, language)}, {limit} {crossed}"


def outcome(device_id: str, *, is_stopping: bool) -> words.Words:
    """What a protection has done to the pump, as far as that still holds."""
    sentences = [words.STOPPING] if is_stopping else []
    if lockout := lockouts.of_device(device_id).filter(kind=Lockout.Kind.ALARM).first():
        sentences.append(words.LOCKED_FOR_SUPPLY if lockout.clears_itself else words.LOCKED)
    return " ".join(english for english, _ in sentences), " ".join(turkish for _, turkish in sentences)


def alarm_fields(alarm: Alarm, event: GroupChanged, language: str, *, is_reset: bool) -> dict[str, str]:
    known = [rule for rule in event.rules if rule["value"] is not None]
    deciding = [rule for rule in known if rule["verdict"] != is_reset] or known
    units = dict(
        Variable.objects.filter(name__in=[rule.get("variable") for rule in deciding]).values_list("name", "unit")
    )
    readings = "; ".join(_reading(rule, units.get(rule.get("variable", ""), ""), language) for rule in deciding)
    is_stopping = bool(alarm.stop_command_id) and not is_reset
    done = say(outcome(alarm.device_id, is_stopping=is_stopping), language) if alarm.protected_pump else ""
    return {
        "device": str(alarm.device),
        "alarm": alarm.name,
        "readings": f"{readings[:1].upper()}{readings[1:]}." if readings else "",
        "time": local_time(event.time, alarm.device, language),
        "outcome": done,
    }


def command_fields(device: Device, command: str, reason: Reason, time: datetime, language: str) -> dict[str, str]:
    return {
        "device": str(device),
        "command": say(words.COMMANDS.get(command, (command, command)), language),
        "reason": say((str(reason.label), words.TURKISH_REASONS[reason]), language),
        "time": local_time(time, device, language),
    }
