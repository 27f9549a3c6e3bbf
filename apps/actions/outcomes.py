"""What has become of a step. Its run only records that it queued messages or a command, and those can still fail."""

import re
from typing import NamedTuple

from django.utils.translation import gettext_noop

from apps.actions.models import StepRun
from apps.commands import statuses
from apps.commands.models import Command
from apps.notifications.models import Message

Status = StepRun.Status
NOBODY_REACHED = gettext_noop("No recipient has an address on this channel, wants this there, or is within its limit.")
# A server's refusal often quotes the recipient, and everyone who may see the device reads a step's detail.
ADDRESS = re.compile(r"[^\s<>]+@[^\s<>]+|\+?\d{9,}")
BY_COMMAND_STATUS: dict[str, Status] = {
    statuses.Status.QUEUED: Status.WAITING,
    statuses.Status.SENT: Status.WAITING,
    statuses.Status.ACKED: Status.DONE,
    statuses.Status.SUPERSEDED: Status.SKIPPED,
}


class Outcome(NamedTuple):
    status: Status
    detail: str


def of_run(run: StepRun) -> Outcome:
    """For many runs, prefetch their `messages` and `command`."""
    if run.status == Status.DONE and run.command:
        return _of_command(run.command, run.detail)
    if run.status == Status.DONE and (messages := list(run.messages.all())):
        return _of_messages(messages)
    return Outcome(Status(run.status), run.detail)


def _of_command(command: Command, detail: str) -> Outcome:
    status = BY_COMMAND_STATUS.get(command.status, Status.FAILED)
    if status != Status.DONE and command.reason:
        detail = statuses.Reason(command.reason).as_error().message
    return Outcome(status, detail)


def _of_messages(messages: list[Message]) -> Outcome:
    """One failed message fails the step, until a retry gets it through."""
    by_status = {message.status: message for message in messages}
    if failed := by_status.get(Message.Status.FAILED):
        return Outcome(Status.FAILED, ADDRESS.sub("…", failed.error))
    if Message.Status.WAITING in by_status:
        return Outcome(Status.WAITING, "")
    if Message.Status.SENT in by_status:
        return Outcome(Status.DONE, "")
    return Outcome(Status.SKIPPED, NOBODY_REACHED)
