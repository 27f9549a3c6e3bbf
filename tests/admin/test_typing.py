"""Numbers, dates and times as operators type them."""

from datetime import date, time
from decimal import Decimal

import pytest
from django import forms
from django.utils import translation
from hypothesis import given
from hypothesis import strategies as st

from apps.core import admin_values
from apps.core.admin_fields import DecimalField, FloatField, IntegerField, RatioField, TimeField
from apps.core.admin_forms import DayField
from apps.devices.models import Device
from apps.finance.models import Tariff
from tests.admin.test_pages import inline
from tests.pumps.pages import edit, submit, text_of

LANGUAGES = ["en", "tr"]


def refusal(field, text):
    with pytest.raises(forms.ValidationError) as caught:
        field.clean(text)
    return caught.value.error_list[0].code


@pytest.mark.parametrize("language", LANGUAGES)
def test_either_decimal_mark_works_in_either_language(language):
    meanings = {"2,25": 2.25, "2.25": 2.25, "0,985": 0.985, "-,5": -0.5, "1.234,5": 1234.5, "1,234.5": 1234.5}
    meanings |= {"1 234": 1234, "1.234.567": 1234567, "1234,567": 1234.567, "1,2340": 1.234, "1e3": 1000}
    with translation.override(language):
        assert {text: FloatField().clean(text) for text in meanings} == meanings


@pytest.mark.parametrize("field", [FloatField(), DecimalField(), IntegerField()])
def test_what_is_no_number_or_could_be_two_is_refused(field):
    codes = dict.fromkeys(["1.234", "12,500", "-1.000"], "ambiguous") | {"1e999": "too_large"}
    codes |= dict.fromkeys(["200/5", "200 5", "2,2,5", "nan", "inf", "e5", ",", "5 kW", "1e99999999999"], "invalid")
    assert {text: refusal(field, text) for text in codes} == codes


def test_the_question_about_an_ambiguous_number_spells_both_answers():
    with pytest.raises(forms.ValidationError, match=r"Write 1234 or 1\.2340\."):
        FloatField().clean("1,234")


@given(st.floats(-1e100, 1e100) | st.integers(-999_999, 999_999).map(lambda n: n / 1000), st.sampled_from(LANGUAGES))
def test_a_printed_float_is_read_back_unchanged(number, language):
    field = FloatField()
    with translation.override(language):
        assert field.clean(field.prepare_value(number)) == number


@given(st.decimals(-999, 999, places=3), st.sampled_from(LANGUAGES))
def test_a_printed_decimal_is_read_back_unchanged_and_within_its_places(number, language):
    field = DecimalField(max_digits=6, decimal_places=3)
    with translation.override(language):
        assert field.clean(field.prepare_value(number)) == number


def test_an_integer_is_whole_and_bounded():
    assert refusal(IntegerField(), "1,5") == "invalid"
    assert refusal(IntegerField(), "99999999999999999") == "max_value"


def test_a_ratio_is_divided():
    ratios = {"200/5": 40, "200 / 5 A": 40, "200A/5A": 40, "150:5": 30, "40": 40, "12,5": 12.5, "1000/1": 1000}
    assert {text: RatioField().clean(text) for text in ratios} == ratios
    assert {refusal(RatioField(), text) for text in ("200/0", "200/", "200/5/1", "x/5")} == {"invalid"}


@pytest.mark.parametrize("language", LANGUAGES)
def test_dates_and_times_are_read_in_both_languages_spellings(language):
    with translation.override(language):
        assert {DayField().clean(text) for text in ("03.04.2026", "3.4.2026", "2026-04-03")} == {date(2026, 4, 3)}
        assert {TimeField().clean(text) for text in ("17.00", "17:00", "17:00:00")} == {time(17)}
        assert f"{forms.DateTimeField().clean('15.12.2026 17.00'):%F %R}" == "2026-12-15 17:00"
        assert refusal(TimeField(), "17.5") == "invalid"
        assert refusal(DayField(), "12/15/2026") == "invalid"


def test_a_float_is_shown_without_its_binary_noise():
    shown = {0.12975000026926864: "0.12975", 40.0: "40", 0.0: "0", 37.123456: "37.123456", 2e-7: "2e-07"}
    assert {number: admin_values.rounded(number) for number in shown} == shown


def test_a_python_exception_is_put_in_words_and_any_other_error_stays():
    assert "unexpected error" in admin_values.in_words("ZeroDivisionError: division by zero")
    assert admin_values.in_words("550 No such user") == "The server refused it: 550 No such user"


def test_a_ct_ratio_is_saved_from_its_plate_and_listed_rounded(device, admin_client):
    edit(admin_client, f"/admin/devices/device/{device.id}/edit/", ct_ratio="100/3")
    assert Device.objects.get().ct_ratio == 100 / 3
    assert " 33.333333 " in text_of(admin_client, "/admin/devices/device/?o=5")


def test_a_tariff_typed_in_turkish_saves_again_as_it_is_printed(qapu, admin_client):
    admin_client.cookies["django_language"] = "tr"
    tariff = Tariff.objects.create(name="Farm")
    form = {"tariff": tariff.pk, "valid_from": "15.12.2026"} | inline("reactive_limits")
    form |= inline("bands", {"name": "Day", "start": "17.00", "price": "2,25"})
    form |= inline("taxes", {"name": "Fund", "percent": "1,2340"})
    submit(admin_client, "/admin/finance/tariffversion/add/", **form)
    version = tariff.versions.get()
    edit(admin_client, f"/admin/finance/tariffversion/{version.pk}/change/")
    assert tariff.versions.get().valid_from == date(2026, 12, 15)
    assert version.bands.values_list("start", "price").get() == (time(17), Decimal("2.25"))
    assert version.taxes.get().percent == Decimal("1.234")
