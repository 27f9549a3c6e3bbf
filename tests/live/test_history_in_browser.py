import csv
import re
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.live import PASSWORD, ago
from tests.support.packets import new_id, packet

ZONE = "Asia/Tokyo"  # It is neither the server's nor the browser's.


def refresh(page):
    """The page asks again every 15 seconds, and as soon as it comes back into view."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def point_at(page, fraction):
    plot = page.locator(".q-plot").first
    plot.scroll_into_view_if_needed()
    box, area = plot.bounding_box(), plot.locator("canvas").evaluate("canvas => Chart.getChart(canvas).chartArea")
    page.mouse.move(box["x"] + area["left"] + fraction * area["width"], box["y"] + 50)


def drawn_values(page):
    return page.locator("canvas").first.evaluate("c => Chart.getChart(c).data.datasets[0].data.map(point => point.y)")


def read_one_night(page, start):
    page.click("text=Show the newest values")
    expect(page.locator("[data-newest]")).to_be_hidden()

    for name, time in {"start": start, "end": start + timedelta(hours=8)}.items():
        page.fill(f"#history [name={name}]", f"{time:%d.%m.%Y %H:%M}")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile(r"start=\d\d\."))
    assert drawn_values(page) == [*range(200, 225), None, *range(236, 248)]

    point_at(page, 1 / 8)
    expect(page.locator("figure time").first).to_contain_text("23:00:00")
    expect(page.locator("output").first).to_have_text("206 V")
    point_at(page, 5 / 8)
    expect(page.locator("output").first).to_have_text("–")

    point_at(page, 55 / 480)
    page.mouse.down()
    point_at(page, 95 / 480)
    page.mouse.up()
    page.wait_for_url(re.compile("start=.*Z"))
    assert drawn_values(page) == [206, 207, 208, 209]

    point_at(page, 25 / 40)
    page.click("button:text('Zoom in')")
    expect(page.locator("#history [name=start]")).to_have_value(re.compile("23:1.$"))
    assert drawn_values(page) == [208]
    page.go_back()
    expect(page.locator("#history [name=start]")).to_have_value(re.compile("22:5.$"))

    page.click("text=Choose the variables")
    page.uncheck("[value=IRMS_R]")
    page.wait_for_url(re.compile("variables="))
    page.reload()
    expect(page.locator("figure h3")).to_have_text(["Voltage (V)"])
    with page.expect_download() as download:
        page.click("text=Download as CSV")
    heading, *rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert heading == [f"Time ({ZONE})", "RMS voltage, phase R (VRMS_R, V)"]
    assert rows == [[(start + timedelta(minutes=10 * step)).isoformat(), f"{200 + step}.0"] for step in range(6, 10)]


def follow_a_lock_out(page, live, device):
    live.api(f"/v1/devices/{device}/lockouts", {"note": "crew in the well"})
    refresh(page)
    expect(page.locator(".q-lockout")).to_contain_text("crew in the well")

    with page.context.expect_page() as opened:
        page.click("text=Clear the lock-out", modifiers=["Control"])
    expect(opened.value.get_by_text("crew in the well")).to_be_visible()
    opened.value.click("[name=yes]")
    opened.value.wait_for_url(f"**/{device}/change/")
    opened.value.close()
    refresh(page)
    expect(page.locator(".q-lockout")).to_have_count(0)


@pytest.mark.slow
def test_an_operator_reads_a_night_of_a_silent_well_and_leaves_its_page_open(live):
    device = new_id()
    live.api("/v1/devices", {"device_id": device, "name": "South well", "time_zone": ZONE})
    start = ago(5 * 1440).astimezone(ZoneInfo(ZONE)).replace(hour=22, minute=0, second=0)
    live.upload(
        packet(device, start + timedelta(minutes=10 * step), STATUS=15, VRMS_R=200 + step, IRMS_R=100)
        for step in [*range(25), *range(36, 48)]
    )
    live.settle()
    with browser.logged_in(live.url) as page:
        page.add_init_script("window.setInterval = () => 0")  # Only `refresh` asks again, so none is under way then.
        page.goto(f"/admin/devices/device/{device}/change/")
        expect(page.locator("#state")).not_to_contain_text("Is running")
        expect(page.locator("#values .q-stale", has_text="IRMS_R")).to_contain_text("Stale, from")

        read_one_night(page, start)
        page.set_viewport_size({"width": 390, "height": 844})
        follow_a_lock_out(page, live, device)

        page.context.clear_cookies(name="sessionid")
        refresh(page)
        expect(page.get_by_text("Your session has ended")).to_be_visible()
        expect(page.locator("#values")).to_contain_text("100 A")
        address = page.url
        page.click("text=Log in again")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", PASSWORD)
        page.keyboard.press("Enter")
        expect(page).to_have_url(address)
