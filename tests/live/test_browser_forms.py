"""An operator's ordinary slips, typed and clicked in an English browser."""

import pytest
from playwright.sync_api import expect

from tests.live.test_browser import choose
from tests.support import browser
from tests.support.live import PASSWORD, ago, request
from tests.support.packets import new_id, packet

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def page(live):
    with browser.logged_in(live.url) as opened:
        yield opened


@pytest.fixture
def device(live):
    return live.api("/v1/devices", {"device_id": new_id(), "name": "Typed well"})["device_id"]


@pytest.fixture
def in_turkish(live, page):
    page.context.add_cookies([{"name": "django_language", "value": "tr", "url": live.url}])
    yield
    page.context.clear_cookies(name="django_language")


def type_in(page, texts):
    """Key by key, since that is when a browser drops characters."""
    for name, text in texts.items():
        page.locator(f"[name={name}]").clear()
        page.locator(f"[name={name}]").press_sequentially(text)


def press(page, selector):
    with page.expect_navigation():
        page.click(selector)


def is_accepted(live, device, token):
    return request(f"{live.url}/", "POST", packet(device, ago(0)), {"Authorization": f"Bearer {token}"})[0] == 200


def test_a_ct_ratio_is_typed_from_its_plate_and_an_absurd_number_is_refused(live, page, device):
    page.goto(f"/admin/devices/device/{device}/edit/")
    type_in(page, {"ct_ratio": "200/5", "rest_sec": "99999999999999999"})
    press(page, "[name=_save]")
    expect(page.get_by_text("less than or equal to")).to_be_visible()
    type_in(page, {"rest_sec": "300"})
    press(page, "[name=_save]")
    assert live.api(f"/v1/devices/{device}")["ct_ratio"] == 40


def test_a_price_a_date_and_a_time_are_typed_on_turkish_pages(live, page, in_turkish):
    page.goto("/admin/finance/tariff/add/")
    type_in(page, {"name": "Typed tariff"})
    press(page, "[name=_save]")
    band = {"bands-0-name": "Day", "bands-0-start": "17.00", "bands-0-price": "1.234"}
    type_in(page, {"valid_from": "15.12.2026"} | band)
    press(page, "[name=_save]")
    expect(page.get_by_text("1,2340")).to_be_visible()
    type_in(page, {"bands-0-price": "2,25"})
    press(page, "[name=_continue]")
    expect(page.locator("[name=bands-0-price]")).to_have_value("2,25")
    press(page, "[name=_save]")
    stored = live.sql(
        "SELECT valid_from::text, start::text, price::float8 FROM tariff_bands JOIN tariff_versions v"
        " ON v.id = version_id JOIN tariffs t ON t.id = tariff_id WHERE t.name = 'Typed tariff'"
    )
    assert stored == [("2026-12-15", "17:00:00", 2.25)]


def test_a_profile_needs_a_device_ignores_a_spare_row_and_warns_of_a_derived_variable(live, page, device):
    page.goto("/admin/pipeline/calibrationprofile/add/")
    type_in(page, {"name": "Typed profile", "variable": "VRMS_A", "gain": "0,98"})
    press(page, "[name=_save]")
    expect(page.get_by_text("It would apply to nothing")).to_be_visible()
    choose(page, "assignments-0-device", device)
    page.click("text=Add another Calibration assignment")
    press(page, "[name=_save]")
    expect(page.get_by_text("Qapu works VRMS_A out from other variables")).to_be_visible()
    stored = live.sql(
        "SELECT device_id, gain FROM calibration_assignments JOIN calibration_profiles p ON p.id = profile_id"
        " WHERE p.name = 'Typed profile'"
    )
    assert stored == [(device, 0.98)]


def test_a_token_is_copied_and_outlasts_a_reload_and_an_unconfirmed_action(live, page, device):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"/admin/devices/device/{device}/token/")
    press(page, "[name=yes]")
    page.click("text=Copy the token")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    token = page.evaluate("navigator.clipboard.readText()")
    page.reload()
    expect(page.locator("pre").first).to_have_text(token)
    expect(page.locator("pre").last).to_contain_text(f"curl {live.url}/ -H 'Authorization: Bearer {token}'")

    page.goto(f"/admin/devices/device/?q={device}")
    page.check("[name=_selected_action]")
    page.select_option("[name=action]", "issue_tokens")
    press(page, "[name=index]")
    expect(page.get_by_text("has a token.")).to_be_visible()
    assert is_accepted(live, device, token)
    press(page, "[name=yes]")
    assert not is_accepted(live, device, token)
    assert is_accepted(live, device, page.locator("pre").first.inner_text())


def test_a_transfer_lists_what_it_ends_before_it_is_made(live, page, device):
    seller = live.add_owner("seller@example.com", device)
    seller.api("/v1/automations", {"device_id": device, "name": "Night ping", "kind": "manual", "command": "ping"})
    buyer = live.api("/v1/users", {"username": "buyer", "email": "buyer@example.com", "password": PASSWORD})
    page.goto("/admin/devices/authority/")
    press(page, "a:visible:has-text('Transfer a device')")
    choose(page, "device", device)
    choose(page, "user", "buyer")
    press(page, "button:text('Continue')")
    expect(page.locator("tr:has-text('Roles that end')")).to_contain_text("seller@example.com")
    expect(page.locator("tr:has-text('Schedules that are deleted')")).to_contain_text("Night ping")
    press(page, "[name=yes]")
    assert live.sql("SELECT user_id, role FROM authorities WHERE device_id = %s", device) == [(buyer["id"], "owner")]


def test_a_recompute_has_a_calendar_and_cannot_end_before_it_starts(page, device):
    page.goto(f"/admin/devices/device/{device}/recompute/")
    expect(page.locator("[id^=calendarlink]")).to_have_count(2)
    type_in(page, {"first_day": "15.12.2026", "last_day": "14.12.2026"})
    press(page, "[name=yes]")
    expect(page.get_by_text("The last day is before the first.")).to_be_visible()


def test_the_only_superuser_cannot_untick_their_box(live, page):
    [(admin,)] = live.sql("SELECT id FROM users WHERE username = 'admin'")
    page.goto(f"/admin/accounts/user/{admin}/change/")
    page.uncheck("[name=is_superuser]")
    press(page, "[name=_save]")
    expect(page.get_by_text("This is the only superuser.")).to_be_visible()
