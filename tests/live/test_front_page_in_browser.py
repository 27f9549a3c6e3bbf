import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.live import ago, wait_for
from tests.support.packets import new_id, packet

FITS = """() => [document.documentElement, ...document.querySelectorAll(".q-card")]
    .every(box => box.scrollWidth <= box.clientWidth + 1)"""


def expect_to_fit(page):
    """Until its font has come, an icon is a whole word wide."""
    page.evaluate("async () => { await document.fonts.ready }")
    page.wait_for_function(FITS)


@pytest.mark.slow
def test_an_operator_sees_a_refused_mail_on_the_alarm_and_a_note_before_clearing_a_lock_out(live):
    device = new_id()
    live.api("/v1/devices", {"device_id": device, "name": "Orchard well"})
    live.add_owner(f"{device}@example.com", device)
    rule = {"variable": "VRMS_R", "operator": ">", "threshold": 253}
    group = {"name": "Surge", "devices": [device], "rules": [rule], "actions": [{"channel": "email"}]}
    live.api("/v1/rule-groups", group)
    live.api(f"/v1/devices/{device}/lockouts", {"note": "crew in the well"})
    live.mailbox.refusals = ["550 No such user"]
    live.send(packet(device, ago(0), VRMS=[260, 230, 230]))
    wait_for(lambda: "failed" in str(live.api(f"/v1/alarms?device_id={device}")["results"]))
    with browser.logged_in(live.url) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        expect_to_fit(page)
        page.click("#alarms >> text=Surge")
        page.wait_for_load_state()
        expect(page.get_by_text("Voltage (phase R) 260 V, limit > 253 V.").first).to_be_visible()
        expect(page.locator(".q-row", has_text="E-mail")).to_contain_text("Failed · The server refused it: 550 No such")
        expect_to_fit(page)
        page.click("button:text('Acknowledge')")
        expect(page.get_by_text("Alarms acknowledged: 1.")).to_be_visible()

        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto("/admin/commands/lockout/?q=orchard")
        page.check("[name=_selected_action]")
        page.select_option("[name=action]", "clear_selected")
        page.click("[name=index]")
        expect(page.locator("li", has_text="Orchard well")).to_contain_text("crew in the well")
        assert live.api(f"/v1/devices/{device}")["pump"]["blocked_by"]
        page.click("[name=yes]")
        expect(page.get_by_text("Lock-outs cleared: 1.")).to_be_visible()
        assert "LOCKED_OUT" not in str(live.api(f"/v1/devices/{device}")["pump"]["blocked_by"])
