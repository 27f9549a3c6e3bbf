from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.core.models import Updated
from apps.devices import access
from apps.devices.models import Device, Site


class Note(Updated):
    """A note on a device or a site. Its reminder goes to its author's inbox."""

    author = models.ForeignKey(User, models.CASCADE, verbose_name=_("author"), related_name="notes")
    device = models.ForeignKey(
        Device, models.CASCADE, verbose_name=_("device"), null=True, blank=True, related_name="notes"
    )
    site = models.ForeignKey(Site, models.CASCADE, verbose_name=_("site"), null=True, blank=True, related_name="notes")
    text = models.TextField(_("text"), max_length=5000)
    remind_time = models.DateTimeField(
        _("remind time"), null=True, blank=True, db_index=True, help_text=_("Cleared once it has reminded.")
    )

    class Meta:
        db_table = "notes"
        verbose_name = _("note")
        verbose_name_plural = _("notes")

    def __str__(self) -> str:
        return self.text[:60]

    def clean(self) -> None:
        if bool(self.device_id) == bool(self.site_id):
            raise ValidationError(_("A note is on a device or on a site."), code="device_or_site")


def notes_of(user: User) -> models.QuerySet[Note]:
    on_devices = access.visible(user, Note.objects.filter(site=None), "create_time")
    return Note.objects.filter(models.Q(pk__in=on_devices) | models.Q(site__in=access.sites_of(user)))
