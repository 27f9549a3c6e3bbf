import hashlib
import io

from django.core.exceptions import ValidationError
from django.core.validators import BaseValidator, MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _
from intelhex import IntelHex, IntelHexError

from apps.accounts.models import User
from apps.commands.models import Command
from apps.core.models import Updated
from apps.devices.models import Device, ManufacturerModel
from apps.fota.images import MAX_BYTES

HIGHEST_ID = 32767  # the firmware prints the id in the file's name as a signed 16-bit number
END_RECORD = b":00000001FF"


def between(low: int, high: int) -> list[BaseValidator]:
    return [MinValueValidator(low), MaxValueValidator(high)]


def validate_intel_hex(content: bytes) -> None:
    """An upload must be one whole image. Its bytes are served as they are, so nothing is repaired."""
    if len(content) > MAX_BYTES:
        raise ValidationError(_("An image has at most {} bytes.").format(MAX_BYTES), code="too_large")
    if not content.isascii() or not content.startswith(b":"):
        message = _("This is not Intel HEX, which is plain ASCII and starts with a colon, with no byte order mark.")
        raise ValidationError(message, code="not_intel_hex")
    try:
        image = IntelHex(io.StringIO(content.decode()))
    except IntelHexError as error:
        raise ValidationError(_("The image is damaged: {}.").format(error), code="damaged") from None
    records = content.upper().split()
    if END_RECORD not in records:
        raise ValidationError(_("The image is cut short: it has no end record."), code="damaged")
    if records.index(END_RECORD) != len(records) - 1:
        raise ValidationError(_("The image goes on after its end record."), code="damaged")
    if not len(image):
        raise ValidationError(_("The image holds no data."), code="empty")


class Image(Updated):
    """A firmware file. Once stored it does not change; it is served as `<id>.hex` while it is released."""

    id = models.IntegerField("FW_ID", primary_key=True, validators=between(1, HIGHEST_ID))
    version = models.CharField(
        _("version"),
        max_length=32,
        validators=[RegexValidator(r"^[!-~]+\Z")],
        help_text=_("Exactly as a device that runs it reports it."),
    )
    model = models.ForeignKey(
        ManufacturerModel, models.PROTECT, verbose_name=_("model"), limit_choices_to={"equipment_type": None}
    )
    notes = models.CharField(_("notes"), max_length=1000, blank=True)
    content = models.BinaryField()
    size = models.IntegerField(_("size"), editable=False)
    md5 = models.CharField("MD5", max_length=32, editable=False)
    is_released = models.BooleanField(
        _("is released"), default=False, help_text=_("Only then can devices download it.")
    )

    class Meta:
        db_table = "firmware_images"
        verbose_name = _("firmware image")
        verbose_name_plural = _("firmware images")

    def __str__(self) -> str:
        return f"{self.version} ({self.pk}.hex)"

    def fill(self, content: bytes) -> None:
        validate_intel_hex(content)
        self.content, self.size = content, len(content)
        self.md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()


class Rollout(Updated):
    """The updating of some devices to one image, a wave at a time."""

    class Status(models.TextChoices):
        RUNNING = "running", _("Running")
        PAUSED = "paused", _("Paused")
        STOPPED = "stopped", _("Stopped")
        FINISHED = "finished", _("Finished")
        CANCELLED = "cancelled", _("Cancelled")

    image = models.ForeignKey(Image, models.PROTECT, verbose_name=_("image"), related_name="rollouts")
    first_wave = models.PositiveSmallIntegerField(_("first wave"), default=10, validators=between(1, 1000))
    largest_wave = models.PositiveSmallIntegerField(
        _("largest wave"),
        default=200,
        validators=between(1, 1000),
        help_text=_("A later wave has as many devices as are updated by then."),
    )
    failure_limit_pct = models.PositiveSmallIntegerField(
        _("failure limit (%)"),
        default=20,
        validators=between(0, 99),
        help_text=_("It stops when more of a wave have failed."),
    )
    deadline_sec = models.PositiveIntegerField(
        _("deadline (seconds)"),
        default=7200,
        validators=between(60, 7 * 86400),
        help_text=_("For each of these: the download, the wait until the pump is off, and the confirmation."),
    )
    status = models.CharField(_("status"), max_length=9, choices=Status, default=Status.RUNNING, editable=False)
    wave = models.PositiveIntegerField(_("wave"), default=0, editable=False)
    wave_size = models.PositiveIntegerField(
        _("wave size"), default=0, editable=False, help_text=_("0 once a person has resumed it.")
    )
    created_by = models.ForeignKey(User, models.PROTECT, verbose_name=_("created by"), related_name="+", editable=False)

    class Meta:
        db_table = "firmware_rollouts"
        verbose_name = _("rollout")
        verbose_name_plural = _("rollouts")

    def __str__(self) -> str:
        return _("Rollout {}").format(self.pk)


class Target(Updated):
    """One device's update within a rollout."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        DOWNLOADING = "downloading", _("Downloading")
        DOWNLOADED = "downloaded", _("Downloaded")
        BURNING = "burning", _("Burning")
        UPDATED = "updated", _("Updated")
        FAILED = "failed", _("Failed")
        SKIPPED = "skipped", _("Skipped")

    UNDER_WAY = (State.DOWNLOADING, State.DOWNLOADED, State.BURNING)
    OPEN = (State.WAITING, *UNDER_WAY)

    rollout = models.ForeignKey(Rollout, models.CASCADE, verbose_name=_("rollout"), related_name="targets")
    device = models.ForeignKey(Device, models.CASCADE, verbose_name=_("device"), related_name="+")
    state = models.CharField(_("state"), max_length=11, choices=State, default=State.WAITING)
    wave = models.PositiveIntegerField(_("wave"), null=True)
    deadline = models.DateTimeField(_("deadline"), null=True)
    command = models.ForeignKey(Command, models.SET_NULL, verbose_name=_("command"), null=True, related_name="+")
    detail = models.CharField(_("detail"), max_length=200, blank=True)

    class Meta:
        db_table = "firmware_targets"
        verbose_name = _("firmware update")
        verbose_name_plural = _("firmware updates")
        constraints = [
            models.UniqueConstraint(
                fields=["device"],
                condition=models.Q(state__in=["waiting", "downloading", "downloaded", "burning"]),
                name="one_rollout_at_a_time",
            )
        ]

    def __str__(self) -> str:
        return f"{self.device_id}: {self.get_state_display()}"


class FirmwareReport(models.Model):
    """What a device in a rollout has reported about its firmware, until the next tick has acted on it."""

    target = models.ForeignKey(Target, models.DO_NOTHING, db_constraint=False, related_name="reports")
    create_time = models.DateTimeField()
    type = models.CharField(max_length=32)
    version = models.CharField(max_length=32, null=True)
    image_id = models.FloatField(null=True)
    status = models.FloatField(null=True)
    md5 = models.CharField(max_length=64, null=True)

    class Meta:
        db_table = "firmware_reports"
