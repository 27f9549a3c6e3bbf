"""What a rule group does, in words, and whether its devices send the variables that its rules read."""

from collections.abc import Collection
from urllib.parse import urlsplit

from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from apps.actions.models import COMMAND, RESET, TRIGGER, WEBHOOK, Step
from apps.commands.models import START, STOP
from apps.console import schedule_page, variables
from apps.devices.models import Device
from apps.notifications.models import Channel
from apps.rules.evaluation import PHASE_MEANS
from apps.rules.models import RuleGroup
from apps.telemetry import latest
from apps.telemetry.models import Variable

MAX_DEVICES = 500  # Of a larger fleet, those that reported last are looked at.
MAX_NAMED = 12


def steps_in_words(group: RuleGroup) -> list[str]:
    steps = list(group.actions.all())
    sentences = [_of_step(step) for step in sorted(steps, key=lambda step: step.on == RESET)]
    if not steps:
        sentences.append(_("Notify the device's owner by inbox, push and e-mail."))
    is_stopping = any(step.command_id == STOP and step.on == TRIGGER for step in steps)
    if is_stopping and not any(step.channel == Channel.INBOX and step.on == TRIGGER for step in steps):
        sentences.append(_("Notify the device's owner by inbox."))
    if group.multi_trigger:
        sentences.append(_("Do so again while it stays true."))
    if group.cooldown_sec:
        sentences.append(_("Leave at least {} between two triggers.").format(schedule_page.length(group.cooldown_sec)))
    if group.notify_on_reset:
        sentences.append(_("When it ends, notify the same people."))
    return sentences


def _of_step(step: Step) -> str:
    if step.command_id == STOP:
        text = _("Stop the pump and lock it out.")
    elif step.command_id == START:
        text = _("Start the pump.")
    elif step.channel == COMMAND:
        text = _("Send the command “{}”.").format(_(str(step.command_id)))
    elif step.channel == WEBHOOK:  # The rest of the address may hold a secret.
        text = _("Call a webhook at {}.").format(urlsplit(step.url).hostname)
    else:
        people = step.user or step.get_recipients_display()
        text = _("Notify by {channel}: {people}.").format(channel=step.get_channel_display(), people=people)
    if step.on == RESET:
        return _("When it ends: {}").format(text)
    if step.unacknowledged_sec:
        wait = schedule_page.length(step.unacknowledged_sec)
        return _("If nobody has acknowledged it after {wait}: {step}").format(wait=wait, step=text)
    return text


def sent_by(devices: QuerySet[Device]) -> dict[str, set[str]]:
    """Return each device's variables. One that has sent nothing yet is left out."""
    recent = devices.order_by(F("contact__last_seen").desc(nulls_last=True)).values_list("pk", flat=True)[:MAX_DEVICES]
    sent = {device_id: set(values) for device_id, values in latest.load(list(recent)).items() if values}
    for names in sent.values():
        names.update(mean for mean, phases in PHASE_MEANS.items() if len(names.intersection(phases)) >= 2)
    return sent


def device_facts(devices: QuerySet[Device]) -> dict[str, object]:
    """What the editors' script shows. Until one of the devices has reported, it offers the whole dictionary."""
    sent = set().union(*sent_by(devices).values())
    offered = variables.describe(sent or list(Variable.objects.values_list("name", flat=True)))
    zone = devices.values_list("time_zone", flat=True).first()
    return {
        "variables": [{"code": each.code, "heading": each.heading, "unit": each.unit} for each in offered],
        "not_sent": _("None of these devices has sent it.") if sent else "",
        "zone": _("Time zone: {}").format(zone) if zone else "",
    }


def warnings(group: RuleGroup) -> list[str]:
    """A project has pumps and weather stations, so a single device counts only if the group names it."""
    if not (sent := sent_by(group.watched)):
        return []
    by_any = set().union(*sent.values())
    named = [device for device in group.devices if device.pk in sent]
    found = []
    for name in dict.fromkeys(rule.variable for rule in group.rules.all() if rule.variable):
        if name not in by_any:
            text = _("None of this group's devices has sent {variable}, so its rule does nothing. They send: {sent}.")
            found.append(text.format(variable=name, sent=_alternatives(name, by_any)))
        elif lacking := [device.name or device.pk for device in named if name not in sent[device.pk]]:
            text = _("These devices have not sent {variable}, so its rule does nothing there: {devices}.")
            found.append(text.format(variable=name, devices=_some(lacking)))
    return found


def _alternatives(name: str, sent: Collection[str]) -> str:
    """Those of the same group as the missing variable, or all if there are none."""
    (missing,) = variables.describe([name])
    described = variables.describe(sent)
    alike = [each for each in described if each.group == missing.group]
    return _some([each.heading for each in alike or described])


def _some(names: list[str]) -> str:
    return "; ".join([*names[:MAX_NAMED], "…"] if len(names) > MAX_NAMED else names)
