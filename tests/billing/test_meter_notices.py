"""A project's admins learn of a pump that runs on a meter that does not count, and can charge for that time."""

from datetime import timedelta

import pytest

from apps.billing.tasks import check_meters
from tests.support.field import OFF, RUNS
from tests.support.packets import NOW, minutes


def run(coop, amounts, *, until=0):
    """Ali's irrigation, with an amount of energy for each half hour. It ends `until` minutes after NOW."""
    begin = until - 30 * len(amounts)
    packets = [(begin - 5, OFF, 0), (begin, RUNS, 0)]
    packets += [(begin + 30 * n, RUNS if n < len(amounts) else OFF, kwh) for n, kwh in enumerate(amounts, 1)]
    coop.well.upload((minutes(time), {"STATUS": status, "AE_TOT": kwh}) for time, status, kwh in packets)
    local = minutes(begin) + timedelta(hours=3)
    coop.assign(coop.ali, f"{local:%m-%d %H:%M}", 30 * len(amounts))
    coop.qapu.update_irrigations()
    check_meters()


def notices(person):
    return [line for message in person.inbox() for line in message["body"].splitlines() if "meter" in line]


def test_the_admins_are_told_once_and_can_see_and_charge_the_time(coop):
    coop.price("1", unit="kwh")
    run(coop, [0] * 3, until=-200)
    run(coop, [0] * 2)
    (notice,) = notices(coop.admin)
    assert "1.5 hours" in notice
    assert notices(coop.ali) == []
    assert coop.charges("user", "hours", is_unpriced="true") == [
        (coop.ali.user.pk, each) for each in ("1.5000", "1.0000")
    ]

    site = int(coop.well.site_path.rpartition("/")[2])
    coop.price("100", site=site, valid_from=f"{NOW:%F}", valid_until=f"{NOW + timedelta(1):%F}")
    coop.qapu.update_irrigations()
    assert [coop.account(coop.ali)[name] for name in ("balance", "unpriced_hours")] == ["-250.00", "0.00"]


def test_a_meter_that_counts_and_then_sticks_again_is_news_again(coop):
    coop.price("1", unit="kwh")
    run(coop, [0] * 3, until=-300)
    run(coop, [30] * 3 + [0] * 3)
    assert len(notices(coop.admin)) == 2


@pytest.mark.parametrize(
    ("unit", "price", "amounts", "count"),
    [
        ("kwh", "1", [30, 0, 0, 0, 0, 0], 1),
        ("m3", "1", [30] * 3, 1),
        ("kwh", "1", [30] * 4, 0),
        ("kwh", "1", [0] * 2, 0),
        ("kwh", "1", [0, 0, 0, 100] * 2 + [0] * 5, 0),
        ("kwh", "1", [0, 0, 0, 100] * 2 + [0] * 9, 1),
        ("kwh", "0", [0] * 3, 0),
        ("hour", "1", [0] * 3, 0),
    ],
    ids=["sticks early", "no meter", "counts", "rests", "coarse", "coarse and stuck", "free water", "hourly price"],
)
def test_which_meters_are_reported(coop, unit, price, amounts, count):
    coop.price(price, unit=unit)
    run(coop, amounts)
    assert len(notices(coop.admin)) == count


def test_the_superusers_are_told_if_the_project_has_no_admin(coop, qapu):
    operator = qapu.add_person(is_superuser=True)
    coop.price("1", unit="kwh")
    coop.project.members.filter(role="admin").update(role="member")
    run(coop, [0] * 3)
    assert len(notices(operator)) == 1
