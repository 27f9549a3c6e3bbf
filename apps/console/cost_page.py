"""What a device's energy has cost each of its owners in a month."""

from datetime import date, timedelta

from django.utils import timezone

from apps.accounts.models import User
from apps.core.admin_base import changelist_url
from apps.devices.models import Device, Ownership, Placement
from apps.finance import costs, reactive, supplies
from apps.finance.models import Contract, Tariff
from apps.finance.terms import Missing
from apps.telemetry.periods import MONTH, Period


def context(device: Device, day: date | None) -> dict[str, object]:
    month = Period.around(MONTH, day or timezone.now().astimezone(device.zone).date())
    device_supplies = supplies.of_device(device, since=None)
    energy = costs.energy(device_supplies, *month.bounds(device.zone))
    bills = {each["owner"]: each for each in energy["owners"]}
    reactive_bills = {each["owner"]: each for each in reactive.of_month(device_supplies, month.start)["owners"]}
    people = User.objects.in_bulk(filter(None, bills | reactive_bills))
    fix_urls: dict[str, str] = {
        Missing.OWNER: changelist_url(Ownership, q=device.pk),
        Missing.SITE: changelist_url(Placement, q=device.pk),
        Missing.CONTRACT: changelist_url(Contract),
    }
    notices = [(each["message"], fix_urls.get(each["code"], changelist_url(Tariff))) for each in energy["notices"]]
    return {
        "device": device,
        "month": month.start,
        "before": month.start - timedelta(days=1),
        "after": month.end,
        "notices": notices,
        "owners": [
            (people.get(owner), bills.get(owner), reactive_bills.get(owner)) for owner in bills | reactive_bills
        ],
    }
