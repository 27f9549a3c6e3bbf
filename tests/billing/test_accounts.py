import pytest

from apps.billing.models import Payment, Statement
from tests.billing.cooperative import JUNE
from tests.support.farm import PASSWORD


def test_payments_opening_balances_and_adjustments_make_the_balance(coop):
    coop.pay(coop.ali, "-250", kind="opening", date="2026-03-01")
    coop.pay(coop.ali, "1000")
    coop.pay(coop.ali, "-40.50", kind="adjustment", note="A broken valve")
    wrong = coop.pay(coop.ali, "5000", date="2026-06-30").json()
    path = f"{coop.path}/payments/{wrong['id']}"
    reversal = coop.admin.call("post", f"{path}/reverse", {"note": "It was Eda's"})
    assert coop.balance(coop.ali) == "709.50"
    assert reversal["date"] == "2026-06-30"
    assert coop.admin.call("get", path)["reversed_by"] == reversal["id"]
    assert coop.admin.api.post(f"{path}/reverse").json()["code"] == "ALREADY_REVERSED"
    assert coop.admin.api.post(f"{coop.path}/payments/{reversal['id']}/reverse").json()["code"] == "IS_REVERSAL"
    assert [coop.admin.api.delete(path).status_code, coop.admin.api.patch(path).status_code] == [405, 405]


def test_bad_payments_are_refused_with_their_cause(coop, qapu):
    refusals = [
        coop.pay(coop.ali, "10", currency="EUR"),
        coop.pay(coop.ali, "-10"),
        coop.pay(coop.ali, "10.001"),
        coop.pay(coop.ali, "0", kind="opening"),
        coop.pay(coop.ali, "10", kind="adjustment"),
        coop.pay(coop.ali, "10", kind="reversal"),
        coop.pay(coop.ali, "10", date="2026-07-15"),
        coop.pay(qapu.add_person(), "10"),
    ]
    assert [response.json()["field_codes"] for response in refusals] == [
        {"currency": "WRONG_CURRENCY"},
        {"amount": "MIN_VALUE"},
        {"amount": "MAX_DECIMAL_PLACES"},
        {"amount": "ZERO"},
        {"note": "REQUIRED"},
        {"kind": "INVALID_CHOICE"},
        {"date": "IN_FUTURE"},
        {"user": "NO_ACCOUNT"},
    ]
    assert not Payment.objects.exists()


def test_a_member_sees_only_their_own_account_also_after_leaving(coop):
    coop.price("100")
    coop.irrigate(coop.ali, "06-10 08:00", 60)
    coop.irrigate(coop.eda, "06-11 08:00", 60)
    coop.irrigate(None, "06-12 08:00", 60)
    coop.pay(coop.ali, "30")
    payment = coop.pay(coop.eda, "20").json()["id"]
    coop.issue(coop.ali, JUNE)
    statement = coop.issue(coop.eda, JUNE)["id"]
    coop.admin.call("post", f"{coop.path}/statements", {"site": coop.well.site, **JUNE})
    coop.admin.call("delete", f"{coop.path}/members/{coop.ali.user.memberships.get().pk}")

    for name in ("accounts", "charges", "payments", "statements"):
        assert [row["user"] for row in coop.ali.rows(f"{coop.path}/{name}")] == [coop.ali.user.pk], name
    assert [row["balance"] for row in coop.ali.rows("/v1/me/accounts")] == ["-70.00"]
    account = coop.account(coop.eda)["id"]
    for path in (
        f"accounts/{account}",
        f"payments/{payment}",
        f"statements/{statement}",
        f"statements/{statement}/pdf",
    ):
        assert coop.ali.api.get(f"{coop.path}/{path}").status_code == 404, path
    subjects = [{"user": coop.ali.user.pk}, {"user": coop.eda.user.pk}, {"site": coop.well.site}, {}]
    drafts = [coop.ali.api.get(f"{coop.path}/statements/draft", JUNE | subject) for subject in subjects]
    assert [response.status_code for response in drafts] == [200, 404, 404, 200]
    assert drafts[-1].json() == drafts[0].json()
    for name in ("accounts", "charges", "payments"):
        assert [row["user_name"] for row in coop.admin.rows(f"{coop.path}/{name}", user=coop.ali.user.pk)] == [
            "Ali Işık"
        ]
    assert coop.charges("user_name", is_unassigned="true") == [(None,)]
    own_payment = {"user": coop.eda.user.pk, "amount": "1", "currency": "TRY"}
    assert coop.eda.api.post(f"{coop.path}/payments", own_payment).status_code == 403
    assert coop.pay(coop.ali, "70").status_code == 201


@pytest.mark.slow
def test_a_deleted_person_leaves_their_money_and_nothing_personal(coop, qapu):
    price = coop.price("100")
    coop.irrigate(coop.ali, "06-10 08:00", 60)
    coop.irrigate(coop.eda, "06-11 08:00", 60)
    coop.pay(coop.ali, "30", date="2026-06-20", note="Brought by Işık's son")
    statement = coop.issue(coop.ali, JUNE)
    coop.admin.call("post", f"{coop.path}/statements", {"site": coop.well.site, **JUNE})
    coop.ali.user.set_password(PASSWORD)
    coop.ali.user.save()
    coop.ali.call("post", "/v1/me/delete", {"password": PASSWORD})
    coop.change_price(price, bands=[{"price": "110"}])

    stored = str(
        [*qapu.events("audit.change"), *Statement.objects.values(), *Payment.objects.values(), coop.account(coop.ali)]
    )
    assert "Işık" not in stored
    assert "Eda Çağ" in stored
    assert coop.balance(coop.ali) == "-80.00"
    assert coop.admin.call("get", f"{coop.path}/statements/{statement['id']}")["closing_balance"] == "-70.00"


def test_an_assignment_says_whether_its_pumps_water_is_charged(coop):
    assigned = coop.admin.call(
        "post", f"{coop.path}/assignments", {"user": coop.ali.user.pk, "device_id": coop.well.id}
    )
    assert assigned["is_billed"]
    coop.admin.call("patch", coop.well.site_path, {"project": None})
    assert [row["is_billed"] for row in coop.admin.rows(f"{coop.path}/assignments")] == [False]
