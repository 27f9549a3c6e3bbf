"""Where a command came from, how far it has got, and why it got no further."""

from django.db import models
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from apps.core.envelope import Error


class Status(models.TextChoices):
    QUEUED = "queued", _("Queued")
    SENT = "sent", _("Sent")
    ACKED = "acked", _("Acked")
    NACKED = "nacked", _("Nacked")
    UNCONFIRMED = "unconfirmed", _("Unconfirmed")
    FAILED = "failed", _("Failed")
    EXPIRED = "expired", _("Expired")
    SUPERSEDED = "superseded", _("Superseded")


class Source(models.TextChoices):
    API = "api", "API"
    ADMIN = "admin", _("Admin")
    RULE = "rule", _("Rule")
    AUTOMATION = "automation", _("Automation")
    SYSTEM = "system", _("System")


class Reason(models.TextChoices):
    """Why a command was refused, waits, or ended without an ACK."""

    FORBIDDEN = "FORBIDDEN", _("Its author may not command this device.")
    SYSTEM_ONLY = "SYSTEM_ONLY", _("Only Qapu itself may send this command.")
    RULES_MAY_NOT_START = "RULES_MAY_NOT_START", _("Staff have not allowed rules to start this pump.")
    LOCKED_OUT = "LOCKED_OUT", _("The pump is locked out.")
    RESTING = "RESTING", _("The pump has just stopped, and is resting.")
    SUPPLY_FAULT = "SUPPLY_FAULT", _("The supply is faulty.")
    PHASE_MISSING = "PHASE_MISSING", _("A phase of the supply is missing.")
    RELAY_TRIPPED = "RELAY_TRIPPED", _("A relay that protects the motor has tripped.")
    NO_CREDIT = "NO_CREDIT", _("The member has no credit.")
    QUOTA_USED = "QUOTA_USED", _("The well's quota is used up.")
    CHECK_FAILED = "CHECK_FAILED", _("Qapu could not check the credit and the quota.")
    OTHERS_TURN = "OTHERS_TURN", _("It is someone else's turn.")
    NOT_A_MEMBER = "NOT_A_MEMBER", _("It is for someone who has no role on this pump or in its project.")
    NO_PUMP = "NO_PUMP", _("This is a weather station, and has no pump.")
    NO_RUN = "NO_RUN", _("The pump is not running, or is being stopped.")
    PUMP_RUNNING = "PUMP_RUNNING", _("The pump is running.")
    INACTIVE = "INACTIVE", _("The device is inactive.")
    UNSUPPORTED = "UNSUPPORTED", _("The device's firmware lacks this command.")
    QUEUE_FULL = "QUEUE_FULL", _("Too many commands are waiting for this device.")
    KEY_REUSED = "KEY_REUSED", _("This idempotency key was used for another command.")
    NO_ADDRESS = (
        "NO_ADDRESS",
        _("The device has no address that is safe to call: neither a SIM's static one, nor a recent one of its own."),
    )
    UNREACHABLE = "UNREACHABLE", _("The device could not be reached.")
    NO_ANSWER = "NO_ANSWER", _("The command was sent, and no answer came.")
    NACKED = "NACKED", _("The device refused the command.")
    REPLACED = "REPLACED", _("A later command took its place.")
    WITHDRAWN = "WITHDRAWN", _("Qapu took it back.")
    SWAPPED = "SWAPPED", _("The device was swapped. A stop goes on to the new one.")
    OVERTAKEN = "OVERTAKEN", _("A stop was asked for after this start was due.")
    PUMP_OFF = "PUMP_STANDS", _("The pump reported that it is off.")
    NOT_FOLLOWED = "NOT_FOLLOWED", _("The pump has not reported that it followed the command.")
    MISSED = "MISSED", _("Qapu was not running when it was due.")

    def as_error(self) -> Error:
        """Events are stored and sent to partners, so their text is English whatever the request's language is."""
        with translation.override("en"):
            return Error(self.value, str(self.label), retryable=False)
