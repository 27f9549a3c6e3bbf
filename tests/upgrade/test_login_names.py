"""Login names that a release kept separate, and that now count as spellings of one name."""

import pytest
from django.contrib.auth import authenticate
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.test import RequestFactory

from apps.accounts.models import User
from tests.upgrade.migrating import before_migrating

NAMESAKES = ["Veli", "VELİ", "VELI"]
COPY_ADMIN = """
    INSERT INTO users SELECT (jsonb_populate_record(admin, jsonb_build_object(
        'id', nextval(pg_get_serial_sequence('users', 'id')), 'username', %s::text, 'password', %s::text
    ))).* FROM users admin WHERE username = 'admin'
"""


def log_in(username):
    user = authenticate(RequestFactory().post("/"), username=username, password="shared")
    return user.username if user else None


@before_migrating
def add_namesakes(release, cursor):
    for name in [*NAMESAKES, "IŞIK"]:
        cursor.execute(COPY_ADMIN, [name, make_password("shared")])


def test_names_that_collide_keep_working_when_typed_exactly(release, migrated):
    assert [log_in(name) for name in NAMESAKES] == NAMESAKES
    assert log_in("veli") is None
    assert log_in("ışık") == "IŞIK"
    for user in User.objects.filter(username__in=NAMESAKES):
        user.first_name = "Veli"
        user.full_clean()
        user.save()
    with pytest.raises(ValidationError):
        User.objects.create_user("veli")
