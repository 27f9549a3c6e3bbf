"""What must hold on every page of the admin, whichever app it comes from."""

import re

import pytest
from bs4 import BeautifulSoup
from django.contrib import admin
from django.urls import reverse

from apps.core import sql
from apps.devices.models import Sim
from apps.egress.models import Policy
from apps.heartbeat.models import Connectivity
from tests.admin.leftovers import Leftovers
from tests.admin.test_staff_groups import NAMES, member_of
from tests.admin.visitor import Visitor, undone, values_in
from tests.support import browser, phone
from tests.support import farm as farms
from tests.support.packets import minutes, packet
from tests.support.traps import trap

pytestmark = pytest.mark.slow

INPUTS_THAT_DROP_CHARACTERS = "input:is([type=number], [type=date], [type=time], [type=datetime-local])"
# The browser opens only the first page of each of these kinds. An empty form is seen again with nonsense in it.
SHARED_LAYOUT = re.compile(r"/history/|/delete/|delete_selected|_popup|/add/$|\['_save'\]")
ABSURD_NUMBERS = ["99999999999999999", "2147483647", "1e100", "-1"]
ABSURD_DAYS = ["0001-01-01", "9999-12-31"]


@pytest.fixture
def farm(qapu, web, client, admin_client, settings):
    """The farm also has failures of each kind, a schedule's run and a ping. Its partner is a local server."""
    settings.QAPU_LANGUAGE = "tr"
    farm = farms.build(qapu)
    Policy.objects.update(target_url=web.url)
    qapu.call("post", f"/v1/automations/{farms.ID}/runs")
    with trap(sql.execute, "measurements_energy", "NEW.ae_tot = 666"):
        farm.device.send(minutes(2), AE_TOT=666)
    farm.device.send(minutes(4), VRMS_R=230.1 + 0.2)
    for refused in ("no packet", "{}", packet("400000011D081B71")):
        qapu.post(refused)
    qapu.post(packet(farm.device.id), token="qd_wrong")
    qapu.work()
    qapu.wait(minutes=30)
    qapu.work()
    Connectivity.objects.create(sim=Sim.objects.get(), state="online", since=minutes(0), rtt_ms=0.12975000026926864)
    client.raise_request_exception = admin_client.raise_request_exception = False
    return farm


def failure(request, response):
    return f"{response.status_code} {request} {response.exc_info[1] if response.exc_info else ''}"


@pytest.mark.parametrize("group", NAMES)
def test_nothing_is_offered_to_a_group_that_ends_in_a_refusal(qapu, farm, client, group):
    member_of(group, qapu, client)
    answers = {request: response for request, response, _ in Visitor(client).walk()}
    assert len(answers) > 100
    refused = [failure(request, response) for request, response in answers.items() if response.status_code >= 400]
    assert not refused, "\n".join(refused)


def with_nonsense(client, path, form):
    """Sends a form with nonsense in each empty field of text."""
    values = values_in(form)
    names = [field["name"] for field in form.select("input:is([type=text], [type=url])[name], textarea[name]")]
    with undone():
        return client.post(path, values | {name: "?(" for name in names if values.get(name) == [""]})


def pages_in_turkish(client):
    """Yields each request's description, its response and its page."""
    client.defaults["HTTP_ACCEPT_LANGUAGE"] = "tr"
    for request, response, page in Visitor(client).walk():
        yield request, response, page
        path = request.partition(",")[0]
        if path.endswith("/add/") and (form := page.select_one("form[id$=_form]")):
            refusal = with_nonsense(client, path, form)
            yield f"POST {path} with nonsense", refusal, BeautifulSoup(refusal.text, "html.parser")


def overflow_on_a_phone(pages):
    """Takes the HTML of each request, and yields each request with an element that does not fit."""
    with phone.serving(list(pages.values())) as url, browser.chromium() as chromium:
        page = chromium.new_page(viewport=phone.SCREEN)
        for number, request in enumerate(pages):
            page.goto(f"{url}/{number}")
            yield from ((request, element) for element in phone.overflow_in(page))


def test_every_page_is_in_turkish_shows_no_raw_value_and_fits_on_a_phone(farm, admin_client):
    leftovers, problems, pages, layouts = Leftovers(), {}, {}, set()
    for request, response, page in pages_in_turkish(admin_client):
        if response.status_code >= 400:
            problems[failure(request, response)] = request
        elif page and page.html:
            for found in [*leftovers.find_in(page), *map(str, page.select(INPUTS_THAT_DROP_CHARACTERS))]:
                problems.setdefault(found, request)
            shared = SHARED_LAYOUT.search(request.partition(",")[0])
            if not shared or shared[0] not in layouts:
                pages[request] = response.text
            layouts.add(shared and shared[0])
    for request, element in overflow_on_a_phone(pages):
        problems.setdefault(f"This does not fit: {element}", request)
    assert len(pages) > 100
    assert not problems, "\n".join(f"{request}: {problem[:200]}" for problem, request in problems.items())


def number_and_date_fields(response):
    context = response.context or {}
    forms = [context["adminform"].form] if "adminform" in context else []
    forms += [form for each in context.get("inline_admin_formsets", []) for form in each.formset.forms[:1]]
    for field in (field for form in forms for field in form):
        kinds = {kind.__name__ for kind in type(field.field).__mro__}
        if "IntegerField" in kinds:
            yield field.html_name, ABSURD_NUMBERS
        elif "DateField" in kinds:
            yield field.html_name, ABSURD_DAYS
        elif "SplitDateTimeField" in kinds:
            yield f"{field.html_name}_0", ABSURD_DAYS


def test_no_number_or_date_in_a_form_or_an_address_ends_in_a_500(farm, admin_client):
    failures, tried = [], 0
    for model in admin.site._registry:
        listing = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        huge = 10**30
        for path in (f"{listing}{huge}/change/", f"{listing}?p={huge}", f"{listing}?q={huge}&pk={huge}"):
            if admin_client.get(path).status_code >= 500:
                failures.append(path)
        row = model.objects.order_by("-pk").first()
        page = "edit" if model._meta.model_name in ("device", "site") else "change"
        for path in [*([f"{listing}{row.pk}/{page}/"] if row else []), f"{listing}add/"]:
            response = admin_client.get(path)
            if not (fields := list(number_and_date_fields(response))):
                continue
            shown = values_in(BeautifulSoup(response.text, "html.parser").select_one("form[id$=_form]"))
            for name, text in ((name, text) for name, texts in fields for text in texts):
                tried += 1
                with undone():
                    if admin_client.post(path, shown | {name: text}).status_code >= 500:
                        failures.append(f"{path} {name}={text}")
            break
    assert tried > 100
    assert failures == []
