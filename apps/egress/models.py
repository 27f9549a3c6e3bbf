import re

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project, User
from apps.core.models import Updated
from apps.devices.models import Device
from apps.egress import transforms
from apps.telemetry import periods

WINDOW_READY = "window.ready.v1"
SOURCES = (
    WINDOW_READY,
    "values.corrected.v1",
    "rule.triggered.v1",
    "rule.reset.v1",
    "automation.job.completed.v1",
    "automation.job.failed.v1",
    "device.connectivity.changed.v1",
)
PACKET = "packet"
SECONDS = {"s": 1, "m": 60, "h": 3600}


def parse_waits(profile: str) -> list[int]:
    steps = [re.fullmatch(r"([0-9]{1,5}) ?([smh])", step.strip()) for step in profile.lower().split(",")]
    seconds = [int(step[1]) * SECONDS[step[2]] if step else 0 for step in steps]
    if not all(1 <= each <= 86400 for each in seconds):
        raise ValidationError(
            _("Give waits from 1s to 24h, separated by commas, such as 1s,5s,15s."), code="bad_backoff"
        )
    return seconds


def validate_backoff(profile: str) -> None:
    parse_waits(profile)


class Policy(Updated):
    """What of a project's data goes to which partner, in what shape."""

    class Type(models.TextChoices):
        WEBHOOK = "webhook", _("Webhook")
        API = "api", "API"
        MQ = "mq", _("Message queue")

    class Security(models.TextChoices):
        NONE = "none", _("None")
        SIGNED = "signed", _("Standard Webhooks signature")
        BEARER = "bearer", _("Bearer token")
        BASIC = "basic", _("User and password")
        HEADER = "header", _("A header with {secret}")
        MTLS = "mtls", _("Mutual TLS")

    project = models.ForeignKey(Project, models.CASCADE, verbose_name=_("project"), related_name="egress_policies")
    name = models.CharField(_("name"), max_length=100)
    source_event = models.CharField(
        _("source event"), max_length=40, choices=[(name, name) for name in SOURCES], default=WINDOW_READY
    )
    period = models.CharField(
        _("period"),
        max_length=6,
        choices=[(name, _(name)) for name in (PACKET, *periods.LENGTHS)],
        default=PACKET,
        help_text=_("For window.ready.v1: each packet, or each finalised day, week or month."),
    )
    target_system = models.CharField(
        _("target system"), max_length=100, blank=True, help_text=_("Such as CRM, ERP or SCADA.")
    )
    target_type = models.CharField(_("target type"), max_length=7, choices=Type, default=Type.WEBHOOK)
    target_url = models.CharField(_("target URL"), max_length=1000)
    destination = models.CharField(
        _("destination"), max_length=200, blank=True, help_text=_("For a message queue: queue, or exchange/key.")
    )
    method = models.CharField(
        _("method"), max_length=5, choices=[(name, name) for name in ("POST", "PUT", "PATCH")], default="POST"
    )
    headers_template = models.JSONField(
        _("headers template"),
        default=dict,
        blank=True,
        help_text=_("Names and values; a value may hold {id}, {event}, {device_id} or {secret}."),
    )
    transform_profile = models.TextField(
        _("transform profile"),
        max_length=transforms.MAX_LENGTH,
        blank=True,
        help_text=_("A JMESPath expression. Empty sends the event as it is."),
    )
    security_profile = models.CharField(
        _("security profile"), max_length=6, choices=Security, blank=True, help_text=_("A webhook is signed.")
    )
    sealed_secret = models.TextField(blank=True, editable=False)
    ca_certificate = models.TextField(
        _("CA certificate"),
        max_length=20_000,
        blank=True,
        help_text=_("As PEM, for a partner with a private authority."),
    )
    retry_max = models.PositiveSmallIntegerField(_("retry max"), default=300, validators=[MaxValueValidator(1000)])
    backoff_profile = models.CharField(
        _("backoff profile"),
        max_length=100,
        default="5s,15s,1m,5m,15m",
        validators=[validate_backoff],
        help_text=_("The last wait repeats."),
    )
    notify_on_fail = models.BooleanField(
        _("notify on fail"), default=True, help_text=_("Notify the project's admins of dead letters.")
    )
    is_active = models.BooleanField(_("is active"), default=True)
    resume_time = models.DateTimeField(_("waits until"), null=True, editable=False)
    created_by = models.ForeignKey(User, models.PROTECT, verbose_name=_("created by"), related_name="+", editable=False)
    updated_by = models.ForeignKey(User, models.PROTECT, verbose_name=_("updated by"), related_name="+", editable=False)

    class Meta:
        db_table = "egress_policies"
        verbose_name = _("partner feed")
        verbose_name_plural = _("partner feeds")
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_policy_a_name")]

    def __str__(self) -> str:
        return self.name


class Delivery(Updated):
    """One event on its way to one partner, with each attempt. Every attempt sends the same id and bytes."""

    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        DELIVERED = "delivered", _("Delivered")
        SKIPPED = "skipped", _("Skipped")
        FAILED = "failed", _("Failed")

    policy = models.ForeignKey(
        Policy, models.CASCADE, verbose_name=_("policy"), related_name="deliveries", db_index=False
    )
    message_id = models.UUIDField(_("message id"), unique=True)
    device = models.ForeignKey(
        Device, models.CASCADE, verbose_name=_("device"), null=True, related_name="+", db_index=False
    )
    is_test = models.BooleanField(_("is test"), default=False)
    status = models.CharField(_("status"), max_length=9, choices=Status, default=Status.WAITING)
    body = models.TextField(blank=True)
    tries = models.PositiveSmallIntegerField(
        _("tries"), default=0, help_text=_("Since it was queued, or last replayed.")
    )
    attempts = models.JSONField(default=list, help_text="The last 20, each with its time and result.")

    class Meta:
        db_table = "egress_deliveries"
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")
        indexes = [
            models.Index(fields=["policy", "id"]),
            models.Index(fields=["device", "id"]),
            models.Index(fields=["update_time"]),
            models.Index(fields=["status", "id"], condition=~models.Q(status="delivered"), name="deliveries_unusual"),
        ]

    def __str__(self) -> str:
        return str(self.message_id)
