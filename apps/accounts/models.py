from django.contrib.auth.models import AbstractUser
from django.db import models

from apps.core.models import Updated


class User(AbstractUser, Updated):
    """A person: a farmer or, as staff, an operator."""

    class Meta:
        db_table = "users"


class Project(Updated):
    """A company or other group of devices. A rule group can be bound to all of a project's devices."""

    name = models.CharField(max_length=100, unique=True)

    class Meta:
        db_table = "projects"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
