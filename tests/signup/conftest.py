import re

import pytest
from rest_framework.test import APIClient

from apps.accounts.models import User
from tests.support.farm import PASSWORD

NUMBER = "+905320000000"
OTHER_NUMBER = "+905330000000"


class Handset:
    """A person with a SIM card and an app that is not logged in."""

    def __init__(self, qapu, provider, number):
        self.qapu, self.provider, self.number = qapu, provider, number

    def post(self, path, body, address="127.0.0.1", **options):
        return APIClient().post(f"/v1/auth/{path}", body, REMOTE_ADDR=address, **options)

    def texts(self):
        self.qapu.work()
        return [text for number, text in self.provider.texts if number == self.number]

    def last_code(self):
        return re.search(r"\d{6}", self.texts()[-1])[0]

    def get_code(self, **more):
        assert self.post("code", {"phone": self.number, **more}).status_code == 204
        return self.last_code()

    def log_in(self, sms_code, **options):
        return self.post("login/code", {"phone": self.number, "sms_code": sms_code}, **options)

    def register(self, **more):
        sms_code = self.get_code(**({"code": more["code"]} if "code" in more else {}))
        return self.post("register", {"phone": self.number, "sms_code": sms_code, "password": PASSWORD, **more})

    def verify_for(self, person, **more):
        person.call("post", "/v1/me/phone", {"phone": self.number})
        body = {"phone": self.number, "sms_code": self.last_code(), "password": PASSWORD, **more}
        return person.api.post("/v1/me/phone/confirm", body)

    def account(self):
        return User.objects.with_phone(self.number).get()


@pytest.fixture
def handset(qapu, netgsm):
    return Handset(qapu, netgsm, NUMBER)


@pytest.fixture
def other_handset(qapu, netgsm):
    return Handset(qapu, netgsm, OTHER_NUMBER)


@pytest.fixture
def farmer(qapu, handset):
    """A person whose verified number is the handset's, and who has no e-mail address."""
    person = qapu.add_person(password=PASSWORD, email="")
    User.objects.filter(pk=person.user.pk).update(phone=NUMBER, phone_status="verified")
    person.user.refresh_from_db()
    return person
