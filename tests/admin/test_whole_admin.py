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
from tests.admin.test_staff_groups import NAMES, member_of
from tests.admin.visitor import Visitor, undone, values_in
from tests.support import farm as farms
from tests.support.packets import minutes
from tests.support.traps import trap

pytestmark = pytest.mark.slow

RAW = re.compile(r"\d[.,]\d{10,}|\d\d:\d\d(:[\d.]+)?(Z|\+00:00| UTC)|9999999999|\b[A-Z]\w+(Error|Exception)\b")
ABSURD_NUMBERS = ["99999999999999999", "2147483647", "1e100", "-1"]
ABSURD_DAYS = ["0001-01-01", "9999-12-31"]


@pytest.fixture
def farm(qapu, web, client, admin_client):
    """The farm also has a failed packet, a schedule's run, a delivery and a ping. Its partner is a local server."""
    farm = farms.build(qapu)
    Policy.objects.update(target_url=web.url)
    qapu.call("post", f"/v1/automations/{farms.ID}/runs")
    with trap(sql.execute, "measurements_energy", "NEW.ae_tot = 666"):
        farm.device.send(minutes(2), AE_TOT=666)
    farm.device.send(minutes(4), VRMS_R=230.1 + 0.2)
    qapu.post("no packet")
    qapu.work()
    qapu.wait(minutes=5)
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


def test_no_page_fails_or_shows_raw_values_or_has_an_input_that_drops_characters(farm, admin_client):
    """Packets, envelopes and previews are shown as they are sent, in `pre` and `textarea`."""
    problems = []
    for request, response, page in Visitor(admin_client).walk():
        if response.status_code >= 400:
            problems.append(failure(request, response))
        elif page:
            texts = [text for text in page.find_all(string=RAW) if not text.find_parent(["pre", "textarea", "script"])]
            inputs = page.select("input:is([type=number], [type=date], [type=time], [type=datetime-local])")
            problems += [f"{request}: {' '.join(str(each).split())[:100]}" for each in texts[:1] + inputs[:1]]
    assert not problems, "\n".join(problems)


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
