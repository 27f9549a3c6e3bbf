import pytest

from apps.accounts import phones
from apps.api.guessing import address_of
from apps.claims import claim_codes


@pytest.mark.parametrize(
    "typed",
    ["0532 000 00 00", "5320000000", "+90 (532) 000-00-00", "00905320000000", "905320000000", "+90 0532 0000000"],
)
def test_a_number_is_read_however_it_is_typed(typed):
    assert phones.parse(typed) == "+905320000000"


@pytest.mark.parametrize("typed", ["", "0532", "ayse5320000000", "5320000000@example.com", "05320000000#12", "1" * 300])
def test_other_text_is_not_a_number(typed):
    assert phones.parse(typed) is None


@pytest.mark.parametrize("number", ["+902123456789", "+909001234567", "+4915123456789", "+870773111632"])
def test_a_landline_a_premium_a_foreign_and_a_satellite_number_are_not_served(number):
    assert not phones.is_served(number)


def test_the_operator_can_serve_another_country(settings):
    settings.QAPU_PHONE_COUNTRIES = ["TR", "DE"]
    assert phones.is_served("+4915123456789")


@pytest.mark.parametrize("typed", ["1a0b 11cd efgh jkmn", "İAOB-ıLCD-EFGH-JKMN", " iaob1Icdefghjkmn\n"])
def test_a_claim_code_ignores_case_spacing_and_look_alikes(typed):
    assert claim_codes.digest(typed) == claim_codes.digest("1A0B-11CD-EFGH-JKMN")


@pytest.mark.parametrize(("address", "counted"), [("::1", "::/64"), ("::ffff:127.0.0.2", "127.0.0.2"), ("?", "?")])
def test_an_ipv6_network_counts_as_one_address(rf, address, counted):
    assert address_of(rf.get("/", REMOTE_ADDR=address)) == counted
