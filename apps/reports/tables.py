"""Lays a report out as a table, for a spreadsheet or a page."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING

from django.template.defaultfilters import floatformat
from django.utils.translation import gettext_lazy as _

from apps.reports.report import Report
from apps.reports.shares import Shares

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

# A file's headings are the names, which programs rely on. A page shows the labels.
LABELS: "dict[str, StrOrPromise]" = {
    "device_id": _("Device"),
    "name": _("Name"),
    "site_name": _("Site"),
    "user_name": _("Member"),
    "hours": _("Hours"),
    "starts": _("Starts"),
    "kwh": "kWh",
    "m3": "m³",
    "kwh_per_m3": "kWh/m³",
    "cost": _("Cost"),
    "currency": _("Currency"),
    "cost_per_m3": _("Cost for a m³"),
    "outage_hours": _("Outages (hours)"),
    "lagging_kvarh": _("Lagging kvarh"),
    "leading_kvarh": _("Leading kvarh"),
    "estimated_kwh": _("Estimated kWh"),
    "estimated_m3": _("Estimated m³"),
    "unpriced_kwh": _("Unpriced kWh"),
}
REPORT_COLUMNS = [name for name in LABELS if name != "user_name"]
SHARE_COLUMNS = ["device_id", "name", "user", "user_name", "hours", "kwh", "m3", "cost", "currency", "estimated_m3"]
TEXT_COLUMNS = {"device_id", "name", "site_name", "user_name", "currency"}
PLACES = {"cost": 2, "cost_per_m3": 2, "kwh_per_m3": 3}  # on a page, where other numbers have one
Table = list[list[object]]


def of_report(report: Report) -> Table:
    """It has no line of totals, which a spreadsheet's sum would count twice."""
    return _table(REPORT_COLUMNS, report["results"])


def of_shares(shares: Shares) -> Table:
    return _table(SHARE_COLUMNS, shares["results"])


def for_page(made: Report | Shares, columns: list[str]) -> dict[str, object]:
    """Each cell is its text, and whether that is a number."""
    names = [name for name in columns if name in LABELS]
    rows: list[Mapping[str, object]] = [*made["results"]]
    if isinstance(totals := made.get("totals"), dict):
        rows.append({"device_id": "", "name": _("Total"), "site_name": "", **totals})
    return {
        "headings": [(LABELS[name], name not in TEXT_COLUMNS) for name in names],
        "rows": [[(LABELS[name], _text(row, name), name not in TEXT_COLUMNS) for name in names] for row in rows],
    }


def _text(row: Mapping[str, object], name: str) -> str:
    value = _cell(row, name)
    if name == "user_name" and row["user"] is None:
        return str(_("Unassigned"))
    if isinstance(value, Decimal):
        return floatformat(value, f"{PLACES.get(name, 1)}g")
    return "-" if value is None else str(value)


def _table(columns: list[str], rows: Iterable[Mapping[str, object]]) -> Table:
    return [[*columns], *([_cell(row, name) for name in columns] for row in rows)]


def _cell(row: Mapping[str, object], name: str) -> object:
    """Costs in several currencies share one cell, as text."""
    if name == "cost" and isinstance(costs := row["costs"], list) and len(costs) > 1:
        return " + ".join(f"{each['amount']} {each['currency']}" for each in costs)
    return row[name]
