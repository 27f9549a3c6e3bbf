import pytest
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import Value
from rest_framework.test import APIClient

from apps.accounts.login_names import LoginKey, login_key
from apps.accounts.models import User

PASSWORD = "a long enough password"
pytestmark = pytest.mark.django_db


def log_in(username, password=PASSWORD):
    return APIClient().post("/v1/auth/login", {"username": username, "password": password}).status_code


def add_namesake(username, number=1):
    """Store a name that collides with another, as the upgrade leaves it."""
    user = User.objects.create_user("placeholder", password=PASSWORD)
    User.objects.filter(pk=user.pk).update(username=username, namesake_number=number)
    return User.objects.get(pk=user.pk)


@pytest.mark.parametrize(("stored", "typed"), [("IŞIK", "ışık işik Is\u0327ık"), ("Ali", "ALİ ALI alı ali\u0307")])
def test_any_spelling_logs_in(qapu, client, stored, typed):
    User.objects.create_user(stored, password=PASSWORD, is_staff=True)
    for name in typed.split():
        assert log_in(name) == 200
        assert client.post("/admin/login/", {"username": name, "password": PASSWORD}).status_code == 302
    assert log_in("isik") == 401


def test_python_and_sql_agree(admin_user):
    text = "".join(map(chr, range(1, 0x700)))
    assert User.objects.values_list(LoginKey(Value(text)), flat=True).first() == login_key(text)


@pytest.mark.parametrize("exists", [True, False])
def test_failed_logins_count_all_spellings_together(qapu, client, exists):
    if exists:
        User.objects.create_user("Ali", password=PASSWORD)
    assert [log_in(name, "wrong") for name in ("ali", "ALI", "ALİ", "alı")] == [401] * 4
    assert client.post("/admin/login/", {"username": "aLi", "password": "wrong"}).status_code == 429
    assert log_in("Ali") == 429


def test_a_namesakes_login_does_not_reset_the_count_of_guesses(qapu):
    User.objects.create_user("ali", password=PASSWORD)
    add_namesake("ALI")
    assert [log_in("ali", "wrong") for _ in range(4)] == [401] * 4
    assert log_in("ALI") == 200
    assert log_in("ali", "wrong") == 429


def test_the_api_and_the_admin_refuse_another_spelling_of_a_name(qapu, admin_client):
    User.objects.create_user("ışık")
    other = User.objects.create_user("other")

    reply = qapu.api.post("/v1/users", {"username": "IŞIK", "password": PASSWORD})
    assert reply.status_code == 400
    assert reply.json()["details"] == {"username": "A user with that username already exists."}

    form = {"username": "İŞİK", "language": "tr", "password1": PASSWORD, "password2": PASSWORD}
    for page in ("add", f"{other.pk}/change"):
        errors = admin_client.post(f"/admin/accounts/user/{page}/", form).context["adminform"].form.errors
        assert errors["username"] == ["A user with that username already exists."]


def test_the_database_refuses_a_collision_that_no_check_saw():
    User.objects.create_user("ışık")
    with pytest.raises(IntegrityError, match="one_user_a_login_name"):
        User.objects.bulk_create([User(username="IŞIK")])


def test_a_namesake_keeps_their_name_from_others_until_they_are_renamed():
    namesake = add_namesake("ALI")
    with pytest.raises(ValidationError):
        User.objects.create_user("ali")

    namesake.username = "Ali"
    namesake.save()
    assert User.objects.get(pk=namesake.pk).namesake_number == 0
