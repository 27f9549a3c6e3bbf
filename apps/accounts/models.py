import re

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.core.validators import RegexValidator
from django.db import models

from apps.core.models import Updated

SYSTEM_ID = 0


def default_language() -> str:
    return settings.QAPU_LANGUAGE


class Language(models.TextChoices):
    TURKISH = "tr", "Türkçe"
    ENGLISH = "en", "English"


class User(AbstractUser, Updated):
    """A person: a farmer or, as staff, an operator. User 0 is Qapu itself, and cannot log in."""

    language = models.CharField(max_length=2, choices=Language, default=default_language)
    phone = models.CharField(
        max_length=16,
        blank=True,
        validators=[RegexValidator(r"^\+[1-9][0-9]{7,14}\Z", "Write it with + and the country code, without spaces.")],
        help_text="For SMS.",
    )
    chat_id = models.CharField(
        max_length=64,
        blank=True,
        validators=[RegexValidator(r"^[\w@-]+\Z", "A chat id has letters, digits, _, - and @.", flags=re.ASCII)],
        help_text="For the chat service that the operator has set up.",
    )

    class Meta:
        db_table = "users"
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(id=SYSTEM_ID) | models.Q(is_active=False), name="the_system_cannot_log_in"
            )
        ]


class Project(Updated):
    """A company or other group of devices. A rule group can be bound to all of a project's devices."""

    name = models.CharField(max_length=100, unique=True)

    class Meta:
        db_table = "projects"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
