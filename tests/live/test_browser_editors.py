import pytest
from playwright.sync_api import expect

from tests.live.test_browser import choose
from tests.support import browser
from tests.support.live import ago
from tests.support.packets import new_id, packet

TIMING = {"date", "weekdays", "time", "interval_sec_0", "cron"}
KINDS = {
    "date": {"date", "time"},
    "interval": {"date", "time", "interval_sec_0"},
    "cron": {"cron"},
    "manual": set(),
    "weekly": {"weekdays", "time"},
}


def write_a_rule_on_a_variable_that_is_not_sent(page, device):
    page.goto("/admin/rules/rulegroup/add/")
    page.fill("[name=name]", "Low pressure")
    choose(page, "devices", device)
    expect(page.locator("datalist option[value=WPOUT]")).to_have_text("Outlet pressure (WPOUT, bar)")
    expect(page.locator("datalist option[value=WP]")).to_have_count(0)
    page.fill("[name=rules-0-variable]", "WPOUT")
    page.fill("[name=rules-0-threshold]", "2")
    expect(page.locator("[name=rules-0-threshold] ~ .q-unit")).to_have_text("bar")
    page.fill("[name=rules-0-variable]", "WP")
    page.keyboard.press("Tab")
    expect(page.get_by_text("None of these devices has sent it.")).to_be_visible()
    page.click("[name=_save]")
    expect(page.get_by_text("They send: Outlet pressure (WPOUT, bar).")).to_be_visible()


def write_a_schedule_that_is_switched_off(page, device):
    page.goto("/admin/automation/automation/add/")
    choose(page, "device", device)
    page.fill("[name=name]", "Spare night")
    expect(page.locator("[name=duration_sec_0]")).to_be_hidden()
    page.select_option("[name=command]", "start")
    for kind, fields in KINDS.items():
        page.select_option("[name=kind]", kind)
        for name in TIMING:
            expect(page.locator(f"[name={name}]").first).to_be_visible(visible=name in fields)
        if kind == "cron":
            page.fill("[name=cron]", "left behind")
    expect(page.get_by_text("Time zone: Europe/Berlin").first).to_be_visible()
    page.check("[name=weekdays][value='1']")
    for name, text in {"time": "22.00", "duration_sec_0": "6", "duration_sec_1": "30"}.items():
        page.fill(f"[name={name}]", text)
    page.uncheck("[name=is_active]")
    page.click("[name=_save]")
    page.wait_for_load_state()  # The list's scripts reset an action that was chosen before they ran.
    row = page.locator("#result_list tr", has_text="Spare night")
    expect(row).to_contain_text("Run the pump for 6 h 30 min")
    expect(row).to_contain_text("Every Monday at 22:00 (Europe/Berlin)")
    return row


@pytest.mark.slow
def test_an_operator_writes_a_rule_and_a_schedule_and_is_asked_before_the_motor_starts(live):
    device = new_id()
    live.api("/v1/devices", {"device_id": device, "name": "Orchard well", "time_zone": "Europe/Berlin"})
    live.send(packet(device, ago(0), WPOUT=3, VRMS=[230, 230, 230]))
    live.settle()
    with browser.logged_in(live.url) as page:
        write_a_rule_on_a_variable_that_is_not_sent(page, device)
        write_a_schedule_that_is_switched_off(page, device).locator(".action-select").check()
        page.select_option("[name=action]", "run_now")
        page.click("[name=index]")
        expect(page.get_by_text("This schedule is switched off. This starts the real motor of")).to_be_visible()
        assert not live.sql("SELECT id FROM automation_runs WHERE device_id = %s", device)
        page.click("[name=yes]")
        page.wait_for_selector("#result_list")
        assert len(live.sql("SELECT id FROM automation_runs WHERE device_id = %s", device)) == 1

        page.click("#result_list a:has-text('Spare night')")
        page.wait_for_load_state()
        page.click("text=Add another Weather condition")
        expect(page.locator("[name=skip_if-0-statistic]")).to_be_visible()
