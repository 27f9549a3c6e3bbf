from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Updated


class Archive(Updated):
    """A Parquet file with one day or month of one table."""

    table = models.CharField(_("table"), max_length=63)
    start_time = models.DateTimeField(_("start time"))
    end_time = models.DateTimeField(_("end time"))
    file = models.CharField(_("file"), max_length=300, unique=True)
    rows = models.BigIntegerField(_("rows"))
    size = models.BigIntegerField(_("size"), help_text=_("In bytes."))
    sha256 = models.CharField("SHA-256", max_length=64)
    fingerprint = models.CharField(
        _("fingerprint"), max_length=60, help_text=_("Of the rows in the database, when they were written out.")
    )
    purge_time = models.DateTimeField(_("purge time"), null=True, help_text=_("When its rows left the database."))
    restore_time = models.DateTimeField(_("restore time"), null=True, help_text=_("When they last came back."))

    class Meta:
        db_table = "archives"
        verbose_name = _("archive")
        verbose_name_plural = _("archives")

    def __str__(self) -> str:
        return self.file
