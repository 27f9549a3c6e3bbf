"""Templates are plain text with `{name}` fields. They can reach nothing but those fields."""

from collections.abc import Collection, Mapping
from string import Formatter

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

ALARM_FIELDS = ("device", "alarm", "readings", "time", "outcome")
OTHER_FIELDS: dict[str, Collection[str]] = {
    "command": ("device", "command", "reason", "time"),
    "pump": ("device", "time", "summary", "details"),
    "rule": ("device", "time", "summary", "details"),
    "reminder": ("subject", "note"),
    "offline": ("device", "time"),
    "online": ("device", "time"),
    "started": ("device", "time"),
    "stopped": ("device", "time"),
    "operator": ("alert", "details", "count"),
    "egress": ("policy", "reason"),
}


def find_error(template: str, fields: Collection[str]) -> ValidationError | None:
    listed = ", ".join(f"{{{name}}}" for name in fields)
    try:
        for _text, name, style, conversion in Formatter().parse(template):
            if name is not None and (name not in fields or style or conversion):
                suffix = "!" if conversion else ":"
                field = f"{{{name}{suffix}}}" if conversion or style else f"{{{name}}}"
                message = _("{field} is not a field. There are {fields}.").format(field=field, fields=listed)
                return ValidationError(message, code="unknown_placeholder")
    except ValueError as error:
        message = _("{error}. Write {{{{ or }}}} for a brace. The fields are {fields}.")
        return ValidationError(message.format(error=error, fields=listed), code="unmatched_brace")
    return None


def render(template: str, values: Mapping[str, object]) -> str:
    return template.format_map(values).strip()
