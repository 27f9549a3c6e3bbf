from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Project


class ProjectReport(Project):
    """A project, as the admin lists it under Reports."""

    class Meta:
        proxy = True
        default_permissions = ("view",)
        verbose_name = _("project report")
        verbose_name_plural = _("project reports")
