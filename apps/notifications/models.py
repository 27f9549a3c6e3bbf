from itertools import accumulate

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Language, Session, User
from apps.core.models import Created, Updated
from apps.devices.models import Device, Station
from apps.notifications import placeholders


class Channel(models.TextChoices):
    INBOX = "inbox", _("Inbox")
    EMAIL = "email", _("E-mail")
    PUSH = "push", _("Push")
    SMS = "sms", "SMS"
    CHAT = "chat", _("Chat")


USUAL_CHANNELS = (Channel.INBOX, Channel.PUSH, Channel.EMAIL)  # These are free of charge.
MAX_LISTED_NOTICES = 100


class Kind(models.TextChoices):
    ALARM = "alarm", _("Alarm")
    ESCALATION = "escalation", _("Escalation")
    RESET = "reset", _("Reset")
    COMMAND = "command", _("Command")
    PUMP = "pump", _("Pump")
    STARTED = "started", _("Pump started")
    STOPPED = "stopped", _("Pump stopped")
    RULE = "rule", _("Rule")
    REMINDER = "reminder", _("Reminder")
    OFFLINE = "offline", _("Offline")
    ONLINE = "online", _("Online")
    EGRESS = "egress", _("Egress")
    OPERATOR = "operator", _("Operator")


class Message(Updated):
    """What one person gets on one channel. Notices of one kind that come close together share a message."""

    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Failed")
        NOT_CONFIGURED = "not_configured", _("Not Configured")
        NO_ADDRESS = "no_address", _("No Address")
        MUTED = "muted", _("Muted")
        OVER_LIMIT = "over_limit", _("Over Limit")

    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="messages", db_index=False)
    channel = models.CharField(_("channel"), max_length=20, choices=Channel)
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    title = models.CharField(_("title"), max_length=300)
    body = models.TextField(_("body"))
    status = models.CharField(_("status"), max_length=14, choices=Status)
    error = models.CharField(_("error"), max_length=1000, blank=True)
    open_until = models.DateTimeField(null=True, help_text="Until then more notices may join it.")
    reached = models.JSONField(default=list, help_text="The push tokens that have it already, by id.")
    segments = models.PositiveSmallIntegerField(_("segments"), null=True, help_text=_("What an SMS is charged by."))
    sent_time = models.DateTimeField(_("sent time"), null=True)
    read_time = models.DateTimeField(_("read time"), null=True)

    class Meta:
        db_table = "messages"
        verbose_name = _("message")
        verbose_name_plural = _("messages")
        indexes = [
            models.Index(fields=["user", "channel", "id"]),
            models.Index(fields=["status", "id"], condition=~models.Q(status="sent"), name="messages_unusual"),
        ]

    def __str__(self) -> str:
        return self.title

    def heading(self) -> str:
        """The title for a channel that has no place for one. A single notice needs none, as its body says it all."""
        return self.title if self.notices.count() > 1 else ""

    def body_within(self, longest: int) -> str:
        """Whole notices, as many as fit into about so many characters, and the count of the rest."""
        notices = self.notices.order_by("id")[:MAX_LISTED_NOTICES]
        bodies = [body[:longest] for body in notices.values_list("body", flat=True)]
        fitting = sum(end <= longest + 1 for end in accumulate(len(body) + 1 for body in bodies))
        lines = bodies[:fitting]
        if rest := self.notices.count() - fitting:
            lines.append(f"(+{rest})")
        return "\n".join(lines)


class Notice(Created):
    """One fact about one device, within a message."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="notices")
    key = models.CharField(max_length=120, unique=True, help_text="Keeps it from being told twice.")
    device = models.ForeignKey(Device, models.CASCADE, null=True, related_name="+")
    alarm_id = models.BigIntegerField(null=True)
    title = models.CharField(max_length=300)
    body = models.TextField()

    class Meta:
        db_table = "notices"

    def __str__(self) -> str:
        return self.title


class MessageTemplate(Updated):
    """The wording of one kind of notice in one language."""

    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    language = models.CharField(_("language"), max_length=2, choices=Language)
    title = models.CharField(_("title"), max_length=150)
    body = models.TextField(_("body"), max_length=1000)
    title_of_many = models.CharField(
        _("title of many"), max_length=150, help_text=_("For a message with several notices; has {count}.")
    )

    class Meta:
        db_table = "message_templates"
        verbose_name = _("message template")
        verbose_name_plural = _("message templates")
        ordering = ["kind", "language"]
        constraints = [models.UniqueConstraint(fields=["kind", "language"], name="one_template_a_kind_and_language")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} ({self.get_language_display()})"

    def clean(self) -> None:
        fields = placeholders.OTHER_FIELDS.get(self.kind, placeholders.ALARM_FIELDS)
        for name, allowed in (("title", fields), ("body", fields), ("title_of_many", ["count"])):
            if error := placeholders.find_error(getattr(self, name), allowed):
                raise ValidationError({name: error})


class PushToken(Updated):
    """A phone's Firebase registration token."""

    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="push_tokens")
    session = models.ForeignKey(
        Session, models.SET_NULL, verbose_name=_("session"), null=True, related_name="push_tokens"
    )
    token = models.CharField(max_length=1000, unique=True)

    class Meta:
        db_table = "push_tokens"
        verbose_name = _("push token")
        verbose_name_plural = _("push tokens")

    def __str__(self) -> str:
        return _("A phone of {}").format(self.user)


class Mute(Created):
    """A kind of message that a person does not want on a channel. The inbox always gets them."""

    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="mutes")
    channel = models.CharField(
        _("channel"), max_length=20, choices=[choice for choice in Channel.choices if choice[0] != "inbox"]
    )
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)

    class Meta:
        db_table = "notification_preferences"
        verbose_name = _("mute")
        verbose_name_plural = _("mutes")
        constraints = [models.UniqueConstraint(fields=["user", "channel", "kind"], name="one_mute_a_channel_and_kind")]

    def __str__(self) -> str:
        return f"{self.user}: {self.get_kind_display()}, {self.get_channel_display()}"


class PumpSubscription(Updated):
    """A person's wish for a push when a pump starts or stops. It stays with the pump when its device is swapped."""

    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="pump_subscriptions")
    station = models.ForeignKey(Station, models.CASCADE, verbose_name=_("device"), related_name="+", db_index=False)
    on_start = models.BooleanField(_("on start"), default=False)
    on_stop = models.BooleanField(_("on stop"), default=False)

    class Meta:
        db_table = "pump_subscriptions"
        verbose_name = _("pump subscription")
        verbose_name_plural = _("pump subscriptions")
        constraints = [models.UniqueConstraint(fields=["station", "user"], name="one_subscription_a_pump_and_user")]

    def __str__(self) -> str:
        return f"{self.user}: {self.station}"
