from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.core.models import Updated
from apps.devices.models import Device


class Label(Updated):
    """The claim code of a device that has no owner. Only its SHA-256 is kept."""

    device = models.OneToOneField(Device, models.CASCADE, verbose_name=_("device"), related_name="claim_label")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    issued_by = models.ForeignKey(User, models.CASCADE, verbose_name=_("issued by"), related_name="+")

    class Meta:
        db_table = "claim_labels"
        verbose_name = _("claim label")
        verbose_name_plural = _("claim labels")

    def __str__(self) -> str:
        return self.device_id
