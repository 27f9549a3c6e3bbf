"""What the title of a message counts. A device that went offline three times is one device."""

from django.db.models import Expression, Func, TextField, Value
from django.db.models.functions import Cast, Coalesce

from apps.notifications.models import Kind, Message


def _column(name: str) -> Expression:
    return Cast(name, TextField())


def _part_of_key(pattern: str) -> Expression:
    return Func("key", Value(pattern), function="substring", output_field=TextField())


# What a notice is about. A notice that has no such subject, or is of another kind, counts by itself.
SUBJECTS: dict[str, Expression] = {
    Kind.ALARM: _column("alarm_id"),
    Kind.ESCALATION: _column("alarm_id"),
    Kind.RESET: _column("alarm_id"),
    Kind.OFFLINE: _column("device_id"),
    Kind.ONLINE: _column("device_id"),
    Kind.COMMAND: _part_of_key("^(?:failed|overdue):([0-9]+):"),  # the command's id
    Kind.EGRESS: _part_of_key("^egress:([0-9]+):"),  # the policy's id
    Kind.OPERATOR: _part_of_key("^([^:]+):"),  # the alert's name
}


def count(message: Message) -> int:
    if message.kind not in SUBJECTS:
        return message.notices.count()
    subject = Coalesce(SUBJECTS[message.kind], _column("key"))
    return message.notices.values(subject=subject).distinct().count()
