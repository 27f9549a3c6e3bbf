from datetime import datetime
from typing import Any

import msgspec
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.core.envelope import Envelope, Error


class Created(models.Model):
    create_time = models.DateTimeField(_("create time"), db_default=Now(), editable=False)

    class Meta:
        abstract = True


class Updated(Created):
    update_time = models.DateTimeField(_("update time"), db_default=Now(), editable=False)

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.update_time = timezone.now()
        if not isinstance(self.create_time, datetime):
            self.create_time = self.update_time  # by the clock that ownership is measured with
        super().save(*args, **kwargs)


class Topic(models.TextChoices):
    ERROR = "qapu.log.error", "qapu.log.error"
    EVENT = "qapu.log.event", "qapu.log.event"
    AUDIT = "qapu.system.audit", "qapu.system.audit"
    ALERTS = "qapu.system.alerts", "qapu.system.alerts"
    INTEGRATION = "qapu.integration.events", "qapu.integration.events"


class LoggedEvent(Created):
    """An event, kept under its topic for people to read."""

    topic = models.CharField(_("topic"), max_length=40, choices=Topic)
    event = models.CharField(_("event"), max_length=64)
    trace_id = models.UUIDField(_("trace id"), db_index=True)
    device_id = models.CharField(_("device id"), max_length=21, null=True)
    envelope = models.JSONField()

    class Meta:
        db_table = "event_log"
        verbose_name = _("event")
        verbose_name_plural = _("events")
        indexes = [models.Index(fields=["topic", "create_time"]), models.Index(fields=["device_id", "id"])]

    def __str__(self) -> str:
        return self.event


class OutboxMessage(Updated):
    """A job that a handler has yet to do."""

    service = models.CharField(max_length=40)
    handler = models.CharField(max_length=200)
    key = models.CharField(max_length=300, help_text="A service's jobs with one key run in order.")
    parties = models.JSONField(default=dict, help_text="Whose shares of the service's threads it counts against.")
    envelope = models.JSONField()
    due_time = models.DateTimeField()
    attempts = models.PositiveSmallIntegerField(default=0)

    class Meta:
        db_table = "outbox"
        indexes = [
            models.Index(fields=["service", "id"]),
            models.Index(fields=["key"]),
            models.Index(fields=["due_time"]),
        ]


class DeadLetter(Created):
    """Work that failed for good. Replaying it calls its handler with its envelope."""

    queue = models.CharField(_("queue"), max_length=60)
    handler = models.CharField(_("handler"), max_length=200)
    key = models.CharField(_("key"), max_length=300, blank=True, help_text=_("Its place in the outbox."))
    parties = models.JSONField(default=dict, editable=False)
    trace_id = models.UUIDField(_("trace id"), db_index=True)
    device_id = models.CharField(_("device id"), max_length=21, null=True)
    envelope = models.JSONField()
    error_code = models.CharField(_("error code"), max_length=64)
    error_message = models.TextField(_("error message"))

    class Meta:
        db_table = "dead_letters"
        verbose_name = _("dead letter")
        verbose_name_plural = _("dead letters")

    def __str__(self) -> str:
        return f"{self.queue}: {self.error_code}"

    @classmethod
    def of(cls, service: str, handler: str, envelope: Envelope, error: Error) -> "DeadLetter":
        return cls(
            queue=f"qapu.dlq.{service}",
            handler=handler,
            trace_id=envelope.meta.trace_id,
            device_id=envelope.context.device_id,
            envelope=msgspec.to_builtins(envelope),
            error_code=error.code,
            error_message=error.message,
        )

    @property
    def service(self) -> str:
        return self.queue.removeprefix("qapu.dlq.")
