import pytest

from apps.billing.models import Account, Payment, Price, Statement
from tests.admin.test_pages import SCRIPT, inline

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
