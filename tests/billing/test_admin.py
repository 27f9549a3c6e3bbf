import pytest

from apps.billing.models import Account, Payment, Price, Statement
from apps.irrigation.models import RunInputFailure
from tests.admin.test_pages import SCRIPT, inline
from tests.billing.cooperative import at
from tests.support.field import OFF, RUNS

ADMIN = "/admin/billing"


@pytest.mark.slow
def test_staff_set_a_price_enter_a_payment_and_issue_statements(coop, admin_client):
    coop.irrigate(coop.ali, "06-10 08:00", 60)
    price = {"project": coop.project.pk, "unit": "hour", "valid_from": "2026-01-01"}
    price |= inline("bands", {"start": "00:00", "price": "100", "name": SCRIPT})
    assert admin_client.post(f"{ADMIN}/price/add/", price).status_code == 302
    assert "It overlaps price" in admin_client.post(f"{ADMIN}/price/add/", price).text
    coop.qapu.update_irrigations()

    account = Account.objects.get(user=coop.ali.user)
    payment = {"account": account.pk, "kind": "payment", "date": "2026-06-20", "amount": "30", "note": SCRIPT}
    assert "converts nothing" in admin_client.post(f"{ADMIN}/payment/add/", payment | {"currency": "EUR"}).text
    for _ in range(2):
        admin_client.post(f"{ADMIN}/payment/add/", payment | {"currency": "TRY"})
    admin_client.post(f"{ADMIN}/payment/{Payment.objects.last().pk}/reverse/", {"yes": ""})
    assert coop.balance(coop.ali) == "-70.00"

    june = {"project": coop.project.pk, "first_day": "2026-06-01", "last_day": "2026-06-30"}
    assert admin_client.post(f"{ADMIN}/statement/add/", june | {"pdf": ""}).content.startswith(b"%PDF")
    assert not Statement.objects.exists()
    admin_client.post(f"{ADMIN}/statement/add/", june | {"issue": ""})
    statement = Statement.objects.get()
    assert str(statement.end) == "2026-07-01"
    assert admin_client.get(f"{ADMIN}/statement/{statement.pk}/xlsx/").content.startswith(b"PK")
    chosen = {"action": "download_pdfs", "_selected_action": statement.pk}
    assert admin_client.post(f"{ADMIN}/statement/", chosen).content.startswith(b"%PDF")

    for row in (account, statement, Price.objects.get(), Payment.objects.first()):
        listing = f"{ADMIN}/{row._meta.model_name}/"
        for path in (listing, f"{listing}{row.pk}/change/"):
            response = admin_client.get(path)
            assert response.status_code == 200, path
            assert SCRIPT not in response.text, path
    for name in ("payment", "statement"):
        assert admin_client.get(f"{ADMIN}/{name}/?account={account.pk}").status_code == 200
    assert admin_client.post(f"{ADMIN}/statement/{statement.pk}/delete/", {"post": "yes"}).status_code == 403
    admin_client.post(f"/admin/accounts/project/{coop.project.pk}/delete/", {"post": "yes"})
    assert coop.balance(coop.ali) == "-70.00"


@pytest.mark.slow
def test_staff_undo_that_a_project_had_a_site(coop, qapu, admin_client):
    coop.price("100")
    coop.irrigate(coop.ali, "06-10 08:00", 60)
    qapu.call("patch", coop.well.site_path, {"project": None})
    (former,) = coop.admin.rows(f"{coop.path}/former-sites")
    page = f"/admin/billing/sitemove/{former['id']}"
    assert "It was a mistake" in admin_client.get(f"{page}/change/").text
    assert "are removed" in admin_client.get(f"{page}/give-up/").text
    assert admin_client.post(f"{page}/give-up/", follow=True).status_code == 200
    qapu.update_irrigations()
    assert coop.balance(coop.ali) == "0.00"


FAILURES = "/admin/irrigation/runinputfailure"


def stick_run_input(coop):
    """The pump runs for an hour on 10 June, and its run input shows three more."""
    coop.price("100")
    amps = {"07:30": 0, "08:00": 100, "09:00": 0, "10:00": 0, "11:00": 0, "12:00": 0}
    statuses = dict.fromkeys(amps, RUNS) | {"07:30": OFF, "12:00": OFF}
    coop.well.upload((at(f"06-10 {time}"), {"STATUS": statuses[time], "IRMS": [amps[time]] * 3}) for time in amps)


def charged(coop):
    coop.qapu.update_irrigations()
    return coop.charges("amount")


def typed(**times):
    return {f"{name}_{part}": text.split()[part] for name, text in times.items() for part in (0, 1)}


def test_staff_date_a_broken_run_input_back_and_the_bill_follows(coop, admin_client):
    stick_run_input(coop)
    coop.well.change(failed_inputs=["running"])
    assert charged(coop) == [("400.00",)]
    page = f"{FAILURES}/{RunInputFailure.objects.get().pk}"
    assert page in admin_client.get(f"{FAILURES}/").text

    assert admin_client.post(f"{page}/change/", typed(start_time="2026-06-09 00:00")).status_code == 302
    assert charged(coop) == [("100.00",)]
    assert "in the past" in admin_client.post(f"{page}/change/", typed(start_time="2099-01-01 00:00")).text
    assert admin_client.post(f"{page}/delete/", {"post": "yes"}).status_code == 403

    coop.well.change(failed_inputs=[])
    times = typed(start_time="2026-06-12 00:00", end_time="2026-06-13 00:00")
    assert admin_client.post(f"{page}/change/", times).status_code == 302
    assert charged(coop) == [("400.00",)]


def test_staff_enter_a_run_input_that_was_repaired_before_anyone_listed_it(coop, admin_client):
    stick_run_input(coop)
    assert charged(coop) == [("400.00",)]
    form = {"device": coop.well.id, **typed(start_time="2026-06-09 00:00")}
    for end in ({}, typed(end_time="2026-06-08 00:00"), typed(end_time="2099-01-01 00:00")):
        assert admin_client.post(f"{FAILURES}/add/", form | end).context["errors"]

    admin_client.post(f"{FAILURES}/add/", form | typed(end_time="2026-06-12 00:00"))
    assert charged(coop) == [("100.00",)]

    admin_client.post(f"{FAILURES}/{RunInputFailure.objects.get().pk}/delete/", {"post": "yes"})
    assert charged(coop) == [("400.00",)]
