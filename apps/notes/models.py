from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext

from apps.accounts.models import User
from apps.core.models import Updated
from apps.devices import access
from apps.devices.models import Device, Site


class Note(Updated):
    """A note on a device or a site. Its reminder goes to its author's inbox."""

    author = models.ForeignKey(User, models.CASCADE, related_name="notes")
    device = models.ForeignKey(Device, models.CASCADE, null=True, blank=True, related_name="notes")
    site = models.ForeignKey(Site, models.CASCADE, null=True, blank=True, related_name="notes")
    text = models.TextField(max_length=5000)
    remind_time = models.DateTimeField(null=True, blank=True, db_index=True, help_text="Cleared once it has reminded.")

    class Meta:
        db_table = "notes"

    def __str__(self) -> str:
        return self.text[:60]

    def clean(self) -> None:
        if bool(self.device_id) == bool(self.site_id):
            raise ValidationError(gettext("A note is on a device or on a site."))


def notes_of(user: User) -> models.QuerySet[Note]:
    on_devices = access.visible(user, Note.objects.filter(site=None), "create_time")
    return Note.objects.filter(models.Q(pk__in=on_devices) | models.Q(site__in=access.sites_of(user)))
