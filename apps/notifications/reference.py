"""The built-in message templates, which `migrate` adds in each language. Operators can edit them in the admin."""

from django.utils import translation
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Language
from apps.notifications.models import Kind, MessageTemplate

# A title, a body, and the title of a message with several notices
TEMPLATES = {
    Kind.ALARM: ("{alarm}: {device}", "{device}, {time}: {alarm}. {readings} {outcome}", _("{count} alarms")),
    Kind.ESCALATION: (
        _("Not acknowledged: {alarm}, {device}"),
        _("{device}, {time}: {alarm}. {readings} {outcome} Nobody has acknowledged it."),
        _("{count} alarms that nobody has acknowledged"),
    ),
    Kind.RESET: (
        _("Ended: {alarm}, {device}"),
        _("{device}, {time}: the alarm “{alarm}” has ended. {readings} {outcome}"),
        _("{count} alarms have ended"),
    ),
    Kind.PUMP: ("{summary}: {device}", "{device}, {time}: {details}", _("{count} notices about your pumps")),
    Kind.STARTED: (_("Started: {device}"), _("{device}, {time}: the pump has started."), _("{count} pump starts")),
    Kind.STOPPED: (_("Stopped: {device}"), _("{device}, {time}: the pump has stopped."), _("{count} pump stops")),
    Kind.RULE: ("{summary}: {device}", "{device}, {time}: {details}", _("{count} notices about your rules")),
    Kind.REMINDER: (_("Reminder: {subject}"), "{subject}: {note}", _("{count} reminders")),
    Kind.OFFLINE: (
        _("Offline: {device}"),
        _("{device}, {time}: the connection is lost."),
        _("{count} devices are offline"),
    ),
    Kind.ONLINE: (_("Online: {device}"), _("{device}, {time}: the connection is back."), _("{count} devices are back")),
    Kind.EGRESS: (
        _("Not delivered: {policy}"),
        _("Data is not reaching “{policy}”. {reason}"),
        _("{count} feeds are failing"),
    ),
    Kind.OPERATOR: (_("Qapu needs you: {alert}"), "{alert} ({count}): {details}", _("Qapu has {count} alerts")),
    Kind.COMMAND: (
        _("Problem with “{command}”: {device}"),
        _("{device}, {time}: there is a problem with the command “{command}”. {reason}"),
        _("Problems with {count} commands"),
    ),
}


def add() -> None:
    rows = []
    for language in Language.values:
        with translation.override(language):
            rows += [
                MessageTemplate(kind=kind, language=language, title=str(title), body=str(body), title_of_many=str(many))
                for kind, (title, body, many) in TEMPLATES.items()
            ]
    MessageTemplate.objects.bulk_create(rows, ignore_conflicts=True)
