import re
from datetime import timedelta
from typing import Any, ClassVar

from django.conf import settings
from django.contrib.auth import models as auth
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.accounts import phones
from apps.accounts.login_names import LoginKey
from apps.core.models import Updated

SYSTEM_ID = 0
INTERNATIONAL_NUMBER = r"^\+[1-9][0-9]{9,13}\Z"
PROOF_LIFETIME = timedelta(days=180)  # After longer, a carrier may have given a phone number to someone else.


def default_language() -> str:
    return settings.QAPU_LANGUAGE


class Language(models.TextChoices):
    TURKISH = "tr", "Türkçe"
    ENGLISH = "en", "English"


class UserManager(auth.UserManager["User"]):
    use_in_migrations = False

    def spelled_like(self, username: str) -> models.QuerySet["User"]:
        return self.alias(key=LoginKey("username")).filter(key=LoginKey(models.Value(username)))

    def with_phone(self, phone: str) -> models.QuerySet["User"]:
        """Anyone can type any number into a profile, so only a verified one finds its user."""
        return self.filter(phone=phone, phone_status=User.PhoneStatus.VERIFIED)

    def get_by_natural_key(self, username: str | None) -> "User":
        """Find a user by any spelling of their name, or else of their number. Namesakes need their exact spelling."""
        users = self.spelled_like(username or "")
        try:
            return users.get()
        except self.model.DoesNotExist:
            if phone := phones.parse(username or ""):
                return self.with_phone(phone).get()
            raise
        except self.model.MultipleObjectsReturned:
            return users.get(username=username)


class User(auth.AbstractUser, Updated):
    """A person: a farmer or, as staff, an operator. User 0 is Qapu itself, and cannot log in."""

    class PhoneStatus(models.TextChoices):
        UNVERIFIED = "unverified", _("Not verified: it gets no SMS")
        ON_RECORD = "on_record", _("On record: it gets messages, but cannot log in")
        VERIFIED = "verified", _("Verified")

    is_program = models.BooleanField(default=False, db_default=False, editable=False, help_text="A project's API key.")
    language = models.CharField(_("language"), max_length=2, choices=Language, default=default_language)
    phone = models.CharField(
        _("phone"),
        max_length=16,
        blank=True,
        validators=[RegexValidator(INTERNATIONAL_NUMBER, _("Write it with + and the country code, without spaces."))],
        help_text=_("For SMS."),
    )
    phone_status = models.CharField(
        _("phone status"),
        max_length=10,
        choices=PhoneStatus,
        default=PhoneStatus.ON_RECORD,
        db_default=PhoneStatus.ON_RECORD,
        editable=False,
    )
    phone_proof_time = models.DateTimeField(
        default=timezone.now, db_default=Now(), editable=False, help_text="When an SMS code last proved the number."
    )
    last_use_time = models.DateTimeField(
        default=timezone.now, db_default=Now(), editable=False, help_text="When the app was last used, to within a day."
    )
    chat_id = models.CharField(
        _("chat id"),
        max_length=64,
        blank=True,
        validators=[RegexValidator(r"^[\w@-]+\Z", _("A chat id has letters, digits, _, - and @."), flags=re.ASCII)],
        help_text=_("For the chat service that the operator has set up."),
    )
    # Names that differ only in spelling were once allowed. Such users are numbered, and all others have 0.
    namesake_number = models.PositiveSmallIntegerField(default=0, db_default=0, editable=False)

    objects: ClassVar[UserManager] = UserManager()

    # During an API request by staff, this says whether they hold its route's permissions. Elsewhere it is None.
    acts_as_staff: bool | None = None

    class Meta:
        db_table = "users"
        verbose_name = _("user")
        verbose_name_plural = _("users")
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(id=SYSTEM_ID) | models.Q(is_active=False), name="the_system_cannot_log_in"
            ),
            models.UniqueConstraint(LoginKey("username"), "namesake_number", name="one_user_a_login_name"),
            models.UniqueConstraint(
                fields=["phone"], condition=models.Q(phone_status="verified"), name="one_user_a_verified_phone"
            ),
        ]

    def __str__(self) -> str:
        if self.pk == SYSTEM_ID:
            return "Qapu"
        return _("{} (API key)").format(self.first_name) if self.is_program else self.username

    def save(self, *args: Any, **kwargs: Any) -> None:
        self._check_new_username()
        is_verified = self.phone_status == self.PhoneStatus.VERIFIED
        if is_verified and not User.objects.with_phone(self.phone).filter(pk=self.pk).exists():
            self.phone_status = self.PhoneStatus.UNVERIFIED  # The number is not the one that was verified.
        super().save(*args, **kwargs)

    @property
    def verified_phone(self) -> str:
        return self.phone if self.phone_status == self.PhoneStatus.VERIFIED else ""

    @property
    def gets_sms(self) -> bool:
        return bool(self.phone) and self.phone_status != self.PhoneStatus.UNVERIFIED

    @property
    def has_outdated_proof(self) -> bool:
        return timezone.now() - self.phone_proof_time > PROOF_LIFETIME

    @property
    def may_have_left_number(self) -> bool:
        """Whether nothing has shown for a long time that the verified number, or its account, is still in use."""
        last_sign = max(filter(None, [self.phone_proof_time, self.last_use_time, self.last_login]))
        return bool(self.verified_phone) and timezone.now() - last_sign > PROOF_LIFETIME

    def note_use(self) -> None:
        """Call this outside a transaction, which would hold the row's lock."""
        now = timezone.now()
        if self.verified_phone and now - self.last_use_time > timedelta(days=1):
            User.objects.filter(pk=self.pk).update(last_use_time=now)

    def clean(self) -> None:
        super().clean()
        self._check_new_username()

    def _check_new_username(self) -> None:
        """Refuse another spelling of someone else's name. If two requests race, the constraint refuses the second."""
        if User.objects.filter(pk=self.pk, username=self.username).exists():
            return
        self.namesake_number = 0
        if User.objects.spelled_like(self.username).exclude(pk=self.pk).exclude(username=self.username).exists():
            raise ValidationError({"username": self.unique_error_message(User, ["username"])})


class ShippedGroup(Updated):
    """A staff group that Qapu created, and the permissions that Qapu has granted it, so that none is granted twice."""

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
    """A person's role in a project, which applies to all of its devices."""

    class Role(models.TextChoices):
        ADMIN = "admin", _("Admin: an operator who also manages members and keys")
        OPERATOR = "operator", _("Operator")
        VIEWER = "viewer", _("Viewer")
        MEMBER = "member", _("Member: uses only the pumps that are assigned to them")

    project = models.ForeignKey(Project, models.CASCADE, verbose_name=_("project"), related_name="members")
    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="memberships")
    role = models.CharField(_("role"), max_length=8, choices=Role)

    class Meta:
        db_table = "project_members"
        verbose_name = _("membership")
        verbose_name_plural = _("memberships")
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership_a_project_and_user")]

    def __str__(self) -> str:
        return f"{self.user}, {self.project}"


class Session(Updated):
    """A signed-in phone."""

    token = models.OneToOneField("knox.AuthToken", models.CASCADE, related_name="session")
    user = models.ForeignKey(User, models.CASCADE, related_name="sessions")
    name = models.CharField(max_length=100, blank=True)

    class Meta:
        db_table = "phone_sessions"

    def __str__(self) -> str:
        return self.name
