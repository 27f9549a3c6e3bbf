import re

from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from apps.accounts import phones
from apps.accounts.models import INTERNATIONAL_NUMBER


class PhoneField(serializers.CharField):
    """A number as people type it, which becomes +905320000000."""

    default_error_messages = {"not_a_number": _("This is not a phone number.")}

    def __init__(self, *, required: bool = True, allow_blank: bool = False, help_text: str = "") -> None:
        help_text = f"Such as `0532 000 00 00` or `+905320000000`. {help_text}".strip()
        super().__init__(max_length=40, required=required, allow_blank=allow_blank, help_text=help_text)

    def to_internal_value(self, data: str) -> str:
        return phones.parse(super().to_internal_value(data)) or self.fail("not_a_number")


class ProfilePhoneField(PhoneField):
    """A profile also takes a number in international form from a range that the library does not know."""

    def __init__(self, help_text: str = "") -> None:
        super().__init__(required=False, allow_blank=True, help_text=help_text)

    def to_internal_value(self, data: str) -> str:
        if isinstance(data, str) and re.match(INTERNATIONAL_NUMBER, data):
            return phones.parse(data) or data
        return super().to_internal_value(data)


def new_holder_field() -> serializers.BooleanField:
    help_text = "The number is new to me, and the accounts that still have it are to lose it."
    return serializers.BooleanField(default=False, help_text=help_text)


def sms_code_field(*, required: bool = True) -> serializers.CharField:
    return serializers.CharField(max_length=20, required=required, help_text="The six digits from the SMS.")
