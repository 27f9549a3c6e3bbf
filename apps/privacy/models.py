from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.core.models import Updated


class Terms(Updated):
    """One version of the operator's terms and privacy notice. The newest is in force, and none is ever edited."""

    version = models.CharField(_("version"), max_length=40, unique=True)
    text = models.TextField(_("text"), max_length=200_000)

    class Meta:
        db_table = "terms"
        verbose_name = _("version of the terms")
        verbose_name_plural = _("versions of the terms")

    def __str__(self) -> str:
        return self.version


class Acceptance(Updated):
    """A person accepted a version of the terms, at this row's `create_time`."""

    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="acceptances")
    terms = models.ForeignKey(Terms, models.PROTECT, verbose_name=_("version"), related_name="acceptances")

    class Meta:
        db_table = "terms_acceptances"
        verbose_name = _("acceptance of the terms")
        verbose_name_plural = _("acceptances of the terms")
        constraints = [models.UniqueConstraint(fields=["user", "terms"], name="one_acceptance_a_user_and_version")]

    def __str__(self) -> str:
        return f"{self.user}: {self.terms}"
