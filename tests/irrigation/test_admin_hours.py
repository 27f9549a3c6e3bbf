import pytest
from django.contrib import admin
from django.utils import translation

from apps.irrigation.models import Irrigation, Outage
from tests.support.packets import minutes


@pytest.mark.parametrize("model", [Irrigation, Outage])
@pytest.mark.parametrize(("language", "shown"), [("en", "0.17"), ("tr", "0,17")])
def test_ten_minutes_are_rounded_as_on_the_sites_page_and_not_cut_off(model, language, shown):
    with translation.override(language):
        assert admin.site.get_model_admin(model).hours(model(start_time=minutes(0), end_time=minutes(10))) == shown
