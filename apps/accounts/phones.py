"""Reads phone numbers as people type them, and says which of them Qapu may send a code to."""

import re

import phonenumbers
from django.conf import settings
from phonenumbers import PhoneNumberFormat, PhoneNumberType

# The library would also read letters as the keys that bear them, and so take some login names for numbers.
HAS_LETTER = re.compile(r"[^\W\d]")
MOBILE_TYPES = (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE_OR_MOBILE)


def parse(text: str) -> str | None:
    """Return the number as +905320000000, or None if the text is not a phone number."""
    if HAS_LETTER.search(text):
        return None
    try:
        number = phonenumbers.parse(text, settings.QAPU_PHONE_COUNTRIES[0])
    except phonenumbers.NumberParseException:
        return None
    if number.extension or not phonenumbers.is_valid_number(number):
        return None
    return phonenumbers.format_number(number, PhoneNumberFormat.E164)


def is_served(phone: str) -> bool:
    """Fraudsters have codes sent to foreign and premium numbers, whose carriers give them a share of the fee."""
    number = phonenumbers.parse(phone)
    is_mobile = phonenumbers.number_type(number) in MOBILE_TYPES
    return is_mobile and phonenumbers.region_code_for_number(number) in settings.QAPU_PHONE_COUNTRIES
