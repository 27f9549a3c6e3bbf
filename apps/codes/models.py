import secrets

from django.db import models

from apps.core.models import Created


def new_seed() -> str:
    return secrets.token_hex(16)


class PhoneCode(Created):
    """The newest SMS code of a number. Its digits are a keyed hash of the seed, and are stored nowhere."""

    phone = models.CharField(max_length=16, unique=True)
    seed = models.CharField(max_length=32, default=new_seed)
    is_sent = models.BooleanField(help_text="False if the number has no use for a code. Then no digits are right.")
    language = models.CharField(max_length=2)
    wrong_guesses = models.PositiveSmallIntegerField(default=0)
    expire_time = models.DateTimeField()

    class Meta:
        db_table = "phone_codes"
        default_permissions = ()


class Counter(models.Model):
    """How much of a limit a number, address or person has used. The key is a keyed hash, so it names nobody."""

    key = models.CharField(max_length=64, primary_key=True)
    count = models.PositiveIntegerField()
    expire_time = models.DateTimeField()

    class Meta:
        db_table = "limit_counters"
        default_permissions = ()
