import io
from decimal import ROUND_HALF_UP, Decimal

import openpyxl
import pypdf
import pytest

from apps.accounts.models import Project, User
from apps.billing.statements import files, issuing
from apps.devices.models import Site
from tests.billing.cooperative import DAY_AND_NIGHT, JUNE, MAY
from tests.support import farm

JULY = {"start": "2026-07-01", "end": "2026-07-14"}
MARKUP = '=1+1<img src="/etc/hosts"/>&amp;'


def total(rows, name="amount"):
    return sum(Decimal(row[name]) for row in rows)


def check_sums(statement):
    content = statement["content"]
    lines = [line for irrigation in content["irrigations"] for line in irrigation["lines"]]
    for line in [*lines, *content["prices"]]:
        exact = Decimal(line["quantity"]) * Decimal(line["price"]) / (100 if line["unit"] == "percent" else 1)
        assert exact.quantize(Decimal("0.01"), ROUND_HALF_UP) == Decimal(line["amount"])
    charged = Decimal(content["charged"])
    assert total(content["irrigations"]) + Decimal(content["other_energy"]) == charged
    assert total(content["prices"]) + Decimal(content["rounding"]) == charged
    assert total(content["irrigations"], "hours") == Decimal(content["hours"])
    assert charged + total(content["corrections"], "difference") == Decimal(statement["total"])
    if statement["kind"] == "account":
        assert total(lines) == charged
        closing = Decimal(statement["opening_balance"]) - Decimal(statement["total"]) + total(content["payments"])
        assert closing == Decimal(statement["closing_balance"])


def balances(statement):
    check_sums(statement)
    return statement["opening_balance"], statement["closing_balance"]


def changes(statement, name="corrections"):
    return [(row["start"], row["old_amount"], row["amount"]) for row in statement["content"][name]]


def text_of(response):
    return [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(response.content)).pages]


def test_late_data_and_corrections_show_on_the_next_statement_and_the_balances_chain(coop):
    price = coop.price("100")
    coop.pay(coop.ali, "-50", kind="opening", date="2026-03-01")
    coop.irrigate(coop.ali, "04-10 08:00", 60)
    coop.irrigate(coop.ali, "05-10 08:00", 120)
    coop.pay(coop.ali, "300", date="2026-05-20")
    may = coop.issue(coop.ali, MAY)
    assert balances(may) == ("-150.00", "-50.00")
    assert may["issued_by_name"] == "Nur Er"
    path = f"{coop.path}/statements/{may['id']}"
    printed = coop.ali.api.get(f"{path}/pdf").content

    coop.irrigate(coop.ali, "05-25 08:00", 30)
    coop.change_price(price, bands=[{"price": "110"}])
    coop.pay(coop.ali, "20", date="2026-05-30")
    coop.irrigate(coop.ali, "06-10 08:00", 60)
    for model, change in ((User, {"last_name": "New"}), (Site, {"name": "New"}), (Project, {"name": "New"})):
        model.objects.update(**change)
    june = coop.issue(coop.ali, JUNE)
    assert coop.admin.call("get", path) == may
    assert coop.ali.api.get(f"{path}/pdf").content == printed
    assert changes(june) == [
        ("2026-04-10", "100.00", "110.00"),
        ("2026-05-10", "200.00", "220.00"),
        ("2026-05-25", "0.00", "55.00"),
    ]
    assert [row["date"] for row in june["content"]["payments"]] == ["2026-05-30"]
    assert balances(june) == ("-50.00", "-225.00")
    assert coop.balance(coop.ali) == "-225.00"

    july = coop.issue(coop.ali, JULY)
    assert changes(july) == []
    assert balances(july) == ("-225.00", "-225.00")


@pytest.mark.slow
def test_a_season_repeats_its_months_and_charges_nothing_twice(coop):
    coop.price("100")
    coop.irrigate(coop.ali, "05-10 08:00", 60)
    coop.irrigate(coop.ali, "06-10 08:00", 60)
    coop.pay(coop.ali, "30", date="2026-05-20")
    coop.issue(coop.ali, MAY)
    coop.issue(coop.ali, JUNE)
    coop.irrigate(coop.ali, "05-25 08:00", 30)
    season = coop.issue(coop.ali, {"start": "2026-04-01", "end": "2026-07-01"})
    assert season["content"]["repeats"] == [1, 2]
    assert changes(season, "revisions") == [("2026-05-25", "0.00", "50.00")]
    assert balances(season) == ("0.00", "-220.00")

    coop.assign(coop.eda, "05-10 08:00", 60)
    coop.qapu.update_irrigations()
    further_back = coop.issue(coop.ali, {"start": "2026-04-01", "end": "2026-06-01"})
    assert balances(further_back) == ("0.00", "-20.00")
    july = coop.issue(coop.ali, JULY)
    assert july["content"]["follows"] == season["number"]
    assert changes(july) == [("2026-05-10", "100.00", "0.00")]
    assert balances(july) == ("-220.00", "-120.00")


@pytest.mark.slow
def test_all_members_statements_are_numbered_without_a_gap_and_issued_once(coop, monkeypatch):
    price = coop.price("333.33")
    coop.add_person("member", "Idle", "Member")
    for day in (10, 11, 12):
        coop.irrigate(coop.ali, f"06-{day} 08:00", 20)
    coop.irrigate(coop.eda, "06-13 08:00", 60)
    coop.irrigate(None, "06-14 08:00", 60)
    path = f"{coop.path}/statements"
    drafts = coop.admin.rows(f"{path}/draft", **JUNE)
    assert [(draft["name"], draft["number"]) for draft in drafts] == [("Ali Işık", None), ("Eda Çağ", None)]
    check_sums(drafts[0])

    def refusal(**body):
        return coop.admin.api.post(path, {"user": coop.ali.user.pk, **JUNE, **body}).json()["code"]

    coop.admin.call("patch", f"{coop.path}/prices/{price.json()['id']}", {"valid_until": "2027-01-01"})
    assert refusal() == "STILL_UPDATING"
    coop.qapu.update_irrigations()
    assert refusal(end="2026-07-15") == "PERIOD_NOT_OVER"
    assert refusal(start="2025-01-01") == "INVALID"

    monkeypatch.setattr(issuing, "MAX_STATEMENTS", 1)
    rounds = [coop.admin.call("post", f"{path}/all", JUNE)["results"] for _ in range(3)]
    assert [[row["number"] for row in rows] for rows in rounds] == [[1], [2], []]
    assert refusal() == "ALREADY_ISSUED"
    site = coop.admin.call("post", path, {"site": coop.well.site, **JUNE})
    assert site["number"] == 3
    assert Decimal(site["total"]) == total(drafts, "total") + Decimal("333.33")

    pages = text_of(coop.admin.api.get(f"{path}/all.pdf", JUNE))
    assert [("Ali Işık" in page, "Page 1" in page) for page in pages] == [(True, True), (False, True)]
    monkeypatch.setattr(files, "MAX_ROWS", 7)
    assert coop.admin.api.get(f"{path}/all.xlsx", JUNE).json()["code"] == "TOO_MANY"
    assert coop.admin.api.get(f"{path}/all.xlsx", JUNE | {"to_number": 1}).status_code == 200


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", ["Statement 1", "1 Jun 2026 – 30 Jun 2026", "day: 5.00 h × 300.00 = 1,500.00 TRY", "m³"]),  # noqa: RUF001
        ("tr", ["Ekstre 1", "01.06.2026 – 30.06.2026", "day: 5,00 sa × 300,00 = 1.500,00 TL", "Ali Işık"]),  # noqa: RUF001
    ],
)
def test_the_files_speak_the_language_and_keep_text_as_text(coop, language, expected):
    coop.price(DAY_AND_NIGHT)
    coop.irrigate(coop.ali, "06-10 17:00", 360, field=MARKUP)
    path = f"{coop.path}/statements/{coop.issue(coop.ali, JUNE, language=language)['id']}"
    (page,) = text_of(coop.ali.api.get(f"{path}/pdf"))
    assert [text for text in [*expected, MARKUP] if text not in " ".join(page.split())] == []

    book = openpyxl.load_workbook(io.BytesIO(coop.ali.api.get(f"{path}/xlsx").content))
    _headings, row = book.worksheets[1].iter_rows()
    assert (row[6].value, row[6].data_type) == (MARKUP, "s")
    assert row[-1].value == 1620


@pytest.mark.slow
def test_a_farmers_own_site_has_a_statement_of_its_energy(coop, qapu):
    farmer = qapu.add_person()
    well = farm.install(qapu, farmer, since="2026-01-01")
    version = farm.TARIFF["versions"][0] | {"taxes": [{"name": "VAT", "percent": "10"}]}
    tariff = farmer.call("post", "/v1/tariffs", {"name": "Farm", "versions": [version]})["id"]
    farmer.call("post", f"{well.site_path}/contracts", {"tariff": tariff, "power_kva": "100"})
    coop.irrigate(None, "05-10 16:00", 120, well=well)
    path = f"{well.site_path}/statements"
    may, replayed = (farmer.api.post(path, MAY, headers={"Idempotency-Key": "may"}).json() for _ in range(2))
    assert replayed == may
    check_sums(may)
    assert may["total"] == farmer.call("get", f"{well.site_path}/costs", MAY)["totals"][0]["amount"] == "551.10"
    assert [(row["hours"], row["amount"]) for row in may["content"]["irrigations"]] == [("2.00", "551.10")]
    assert "551.10" in text_of(farmer.api.get(f"{path}/{may['id']}/pdf"))[0]

    coop.irrigate(None, "05-20 08:00", 60, well=well)
    june = farmer.call("post", path, JUNE)
    assert june["number"] == 2
    assert changes(june) == [("2026-05-01", "551.10", "755.70")]
    assert changes(farmer.call("post", path, JULY)) == []
    assert coop.admin.api.get(path).status_code == 404


def test_an_energy_statement_has_a_row_for_each_time_that_a_field_was_watered(coop):
    coop.assign(coop.ali, "05-10 08:00", 60, "North")
    coop.assign(coop.ali, "05-10 09:00", 120, "South")
    coop.assign(coop.ali, "05-10 11:00", 30, "North")
    coop.irrigate(None, "05-10 08:00", 210)
    rows = coop.admin.call("post", f"{coop.well.site_path}/statements", MAY)["content"]["irrigations"]
    assert [(row["field"], row["start"][11:16], row["end"][11:16], row["hours"]) for row in rows] == [
        ("North", "08:00", "09:00", "1.00"),
        ("South", "09:00", "11:00", "2.00"),
        ("North", "11:00", "11:30", "0.50"),
    ]


@pytest.mark.slow
def test_a_member_who_was_left_out_of_a_month_sees_its_late_charges_as_corrections(coop):
    coop.price("100")
    coop.irrigate(coop.ali, "05-10 08:00", 60)
    coop.admin.call("post", f"{coop.path}/statements/all", MAY)
    coop.assign(coop.eda, "05-10 08:00", 60)
    coop.qapu.update_irrigations()
    coop.pay(coop.eda, "-7", kind="opening", date="2026-03-01")
    coop.pay(coop.eda, "30", date="2026-05-20")
    june = coop.issue(coop.eda, JUNE)
    assert changes(june) == [("2026-05-10", "0.00", "100.00")]
    assert balances(june) == ("-7.00", "-77.00")


@pytest.mark.slow
def test_a_months_energy_statement_keeps_the_rest_of_its_season_open_to_corrections(coop):
    path = f"{coop.well.site_path}/statements"
    tariff = coop.admin.call("post", "/v1/tariffs", farm.TARIFF)["id"]
    coop.admin.call("post", f"{coop.well.site_path}/contracts", {"tariff": tariff, "power_kva": "100"})
    coop.admin.call("post", path, {"start": "2026-04-01", "end": "2026-07-01"})
    coop.admin.call("post", path, JUNE)
    coop.irrigate(None, "05-10 08:00", 60)
    assert changes(coop.admin.call("post", path, JULY)) == [("2026-04-01", "0.00", "186.00")]


def test_two_pumps_of_a_site_that_run_at_once_have_a_row_each(coop, qapu):
    second = qapu.add_device(project=coop.project.pk)
    body = {"user": coop.admin.user.pk, "site": coop.well.site, "since": "2026-01-01"}
    qapu.call("post", f"{second.path}/install", body)
    coop.price(DAY_AND_NIGHT)
    coop.irrigate(coop.ali, "06-10 20:00", 180)
    coop.irrigate(coop.ali, "06-10 21:00", 90, well=second)

    rows = coop.issue(coop.ali, JUNE)["content"]["irrigations"]

    assert [(row["start"][11:16], row["end"][11:16], row["amount"]) for row in rows] == [
        ("20:00", "23:00", "720.00"),
        ("21:00", "22:30", "360.00"),
    ]
