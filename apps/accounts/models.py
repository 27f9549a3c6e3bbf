import re

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Updated

SYSTEM_ID = 0


def default_language() -> str:
    return settings.QAPU_LANGUAGE


class Language(models.TextChoices):
    TURKISH = "tr", "Türkçe"
    ENGLISH = "en", "English"


class User(AbstractUser, Updated):
    """A person: a farmer or, as staff, an operator. User 0 is Qapu itself, and cannot log in."""

    is_program = models.BooleanField(default=False, db_default=False, editable=False, help_text="A project's API key.")
    language = models.CharField(_("language"), max_length=2, choices=Language, default=default_language)
    phone = models.CharField(
        _("phone"),
        max_length=16,
        blank=True,
        validators=[
            RegexValidator(r"^\+[1-9][0-9]{9,13}\Z", _("Write it with + and the country code, without spaces."))
        ],
        help_text=_("For SMS."),
    )
    chat_id = models.CharField(
        _("chat id"),
        max_length=64,
        blank=True,
        validators=[RegexValidator(r"^[\w@-]+\Z", _("A chat id has letters, digits, _, - and @."), flags=re.ASCII)],
        help_text=_("For the chat service that the operator has set up."),
    )

    # In an API request by staff: whether they hold the permissions of its route. None anywhere else.
    acts_as_staff: bool | None = None

    class Meta:
        db_table = "users"
        verbose_name = _("user")
        verbose_name_plural = _("users")
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(id=SYSTEM_ID) | models.Q(is_active=False), name="the_system_cannot_log_in"
            )
        ]


class ShippedGroup(Updated):
    """A staff group that Qapu made, with the permissions that it has given it, so that none is given twice."""

    name = models.CharField(max_length=150, primary_key=True)
    group = models.OneToOneField("auth.Group", models.SET_NULL, null=True, related_name="+")
    given = models.JSONField(default=list)

    class Meta:
        db_table = "shipped_groups"
        default_permissions = ()


class Project(Updated):
    """A company or other group of devices. A rule group can be bound to all of a project's devices."""

    name = models.CharField(_("name"), max_length=100, unique=True)

    class Meta:
        db_table = "projects"
        verbose_name = _("project")
        verbose_name_plural = _("projects")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Membership(Updated):
    """A person's role in a project, which holds on all of its devices."""

    class Role(models.TextChoices):
        ADMIN = "admin", _("Admin: an operator who also manages members and keys")
        OPERATOR = "operator", _("Operator")
        VIEWER = "viewer", _("Viewer")

    project = models.ForeignKey(Project, models.CASCADE, verbose_name=_("project"), related_name="members")
    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="memberships")
    role = models.CharField(_("role"), max_length=8, choices=Role)

    class Meta:
        db_table = "project_members"
        verbose_name = _("membership")
        verbose_name_plural = _("memberships")
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership_a_project_and_user")]

    def __str__(self) -> str:
        return f"{self.user}, {self.project}: {self.get_role_display()}"


class Session(Updated):
    """A signed-in phone."""

    token = models.OneToOneField("knox.AuthToken", models.CASCADE, related_name="session")
    user = models.ForeignKey(User, models.CASCADE, related_name="sessions")
    name = models.CharField(max_length=100, blank=True)

    class Meta:
        db_table = "phone_sessions"

    def __str__(self) -> str:
        return self.name
