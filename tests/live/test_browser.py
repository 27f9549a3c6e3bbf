import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.live import ago, wait_for
from tests.support.packets import new_id, packet


def choose(page, field, text):
    """The list opens with all choices. They move, and are then replaced, while the search is under way."""
    page.click(f"#id_{field} + .select2")
    with page.expect_response(lambda response: parse_qs(urlsplit(response.url).query).get("term") == [text]):
        page.keyboard.type(text)
    page.wait_for_function("django.jQuery.active === 0")
    page.click(f".select2-results__option:has-text('{text}')")


@pytest.mark.slow
def test_an_operator_calibrates_and_watches_a_device_and_finds_a_packets_trace_and_alarm(live):
    device = new_id()
    live.api("/v1/devices", {"device_id": device, "name": "North well"})
    with browser.logged_in(live.url) as page:
        page.click("text=Rules and calibration")
        page.click("nav >> text=Calibration profiles")
        page.goto(page.url + "add/")
        for name, text in {"name": "Low meter", "variable": "vrms", "offset": "10"}.items():
            page.fill(f"[name={name}]", text)
        page.click("text=Add another Calibration assignment")
        choose(page, "assignments-0-device", device)
        page.click("[name=_save]")

        page.goto("/admin/rules/rulegroup/add/")
        expect(page.locator("[name=rules-0-bit]")).to_be_hidden()
        for name, text in {"name": "Too high", "rules-0-variable": "VRMS_R", "rules-0-threshold": "253"}.items():
            page.fill(f"[name={name}]", text)
        choose(page, "devices", device)
        page.click("[name=_continue]")
        expect(page.get_by_text("When VRMS_R (RMS voltage, phase R) is above 253 V.")).to_be_visible()
        page.goto(page.url.replace("change", "backtest"))
        choose(page, "devices", "north WELL")
        page.click("[name=run]")
        expect(page.get_by_text("would have triggered 0 times")).to_be_visible()

        live.send(packet(device, ago(0), VRMS=[250, 230, 230]))
        wait_for(lambda: live.api(f"/v1/alarms?device_id={device}")["results"])
        live.settle()
        page.goto("/admin/")
        page.click("#alarms .q-row:has-text('Too high') >> text=North well")
        expect(page.locator("#events")).to_contain_text("Too high")
        page.click(".q-bar >> text=Packets")
        page.click(".q-table a")
        expect(page.get_by_text("Too high: trigger")).to_be_visible()
        expect(page.locator("tr:has-text('Low meter')").first).to_contain_text("260")
        page.click("section:has(h2:text('Actions')) >> text=Too high")
        expect(page).to_have_url(re.compile("/actions/alarm/"))
