"""A cooperative's season, against the simulator's own truth."""

import random
from collections import defaultdict
from datetime import date, datetime
from decimal import Decimal

import pytest
from django.db import transaction
from django.db.models import Sum

from apps.accounts.models import Project
from apps.billing.models import Charge
from apps.commands.models import Command
from apps.core import partitions
from apps.ops.simulator import physics
from tests.irrigation import season
from tests.irrigation.season import FIRST_DAY, HOUR, LAST_MOMENT, SECOND, Well
from tests.support.farm import TARIFF
from tests.support.field import OFF
from tests.support.packets import packet

MEMBERS = 3
PRICE_CHANGE = datetime.fromisoformat("2026-06-15T00:00+03:00")
AN_HOUR, A_CUBIC_METRE = 250, 1.5
SEASON = {"start": "2026-05-01", "end": "2026-08-01"}


class Cooperative:
    def __init__(self, qapu, field):
        self.qapu, self.field = qapu, field
        self.wells = [
            Well(1, MEMBERS, is_swapped=True),
            Well(2, MEMBERS, has_meters=True),
            Well(3, MEMBERS, loses_packets=True),
        ]
        qapu.clock.move_to(FIRST_DAY - HOUR, tick=False)
        project = Project.objects.create(name="Cooperative")
        self.path = f"/v1/projects/{project.pk}"
        self.manager, *self.members = [qapu.add_person() for _ in range(1 + MEMBERS)]
        project.members.create(user=self.manager.user, role="admin")
        for member in self.members:
            project.members.create(user=member.user, role="member")
        tariff = self.manager.call("post", "/v1/tariffs", TARIFF)["id"]
        for well in self.wells:
            self.install(well, project, tariff)
        self.spare = field.add_spare()
        by_hour = {
            "unit": "hour",
            "valid_from": "2026-01-01",
            "valid_until": date(2026, 6, 15),
            "bands": [{"price": AN_HOUR}],
        }
        by_volume = {"unit": "m3", "valid_from": date(2026, 6, 15), "bands": [{"price": A_CUBIC_METRE}]}
        for price in (by_hour, by_volume):
            self.manager.call("post", f"{self.path}/prices", price)

    def install(self, well, project, tariff):
        mode = "counter" if well.has_meters else "interval"
        well.device = self.field.add_pump(OFF, project=project.pk, ct_ratio=physics.CT_RATIO, energy_mode=mode)
        well.device.owner.user.authorities.all().delete()
        well.site = self.manager.call("post", "/v1/sites", {"name": "Well", "project": project.pk})["id"]
        self.qapu.call("post", f"{well.device.path}/install", {"user": self.manager.user.pk, "site": well.site})
        self.manager.call("post", f"/v1/sites/{well.site}/contracts", {"tariff": tariff, "power_kva": "100"})
        for member in self.members:
            self.manager.call("post", f"{self.path}/assignments", {"user": member.user.pk, "device_id": well.device.id})

    def device_of(self, well, time):
        return self.spare if well.swap_time and time > well.swap_time else well.device

    def packets(self, wells, since, until):
        """Each is its device and its bytes."""
        return [
            (self.device_of(well, time), packet(self.device_of(well, time).id, time, **payload))
            for well in wells
            for time, payload in well.packets
            if since < time <= until
        ]

    def deliver(self, packets):
        by_device = defaultdict(list)
        for device, body in packets:
            by_device[device].append(body)
        for device, bodies in by_device.items():
            self.qapu.upload(bodies, address=device.address)
        self.qapu.update_irrigations()

    def swap(self):
        self.qapu.call("post", f"{self.wells[0].device.path}/replace", {"new_device_id": self.spare.id})

    def play(self):
        """The members start their turns through the API, and Qapu ends them. Packets come in order."""
        swapped = self.wells[0]
        events = [
            (swapped.swap_time, "swap", swapped, None),
            *((LAST_MOMENT, "end", well, None) for well in self.wells),
        ]
        for well in self.wells:
            for run in (run for run in well.runs if run.member is not None):
                events.append((run.start - 3 * SECOND, "start", well, run))
                events += [
                    (run.planned_end - 3 * SECOND, "stop", well, run),
                    (run.planned_end + SECOND, "off", well, run),
                ]
        delivered = dict.fromkeys(self.wells, FIRST_DAY - SECOND)
        for time, kind, well, run in sorted(events, key=lambda event: event[0]):
            self.qapu.clock.move_to(time, tick=False)
            self.deliver(self.packets([well], delivered[well], time))
            delivered[well] = time
            if kind == "swap":
                self.swap()
            elif kind == "start":
                seconds = (run.planned_end - run.start) // SECOND
                asked = self.device_of(well, time).ask("start", self.members[run.member], duration_sec=seconds)
                assert asked.status_code == 201, asked.content
            self.field.call_pumps()

    def replay(self, commands):
        """The same commands were sent, but the packets come late, shuffled, and some twice."""
        rng = random.Random(16)
        Command.objects.bulk_create(commands, ignore_conflicts=True)
        swap_time = self.wells[0].swap_time
        for since, until in ((FIRST_DAY - SECOND, swap_time), (swap_time, LAST_MOMENT)):
            self.qapu.clock.move_to(until, tick=False)
            packets = self.packets(self.wells, since, until)
            parts = [packets[first : first + size] for first, size in cuts(len(packets), rng)]
            late = [part.pop(rng.randrange(len(part))) for part in parts for _ in range(len(part) // 20)]
            parts += [late[first::5] for first in range(5)] + rng.sample(parts, 2)
            rng.shuffle(parts)
            for part in parts:
                self.deliver(part)
            if until == swap_time:
                self.swap()

    def records(self):
        def without_ids(path):
            return [row | {"id": None} for row in self.manager.rows(path)]

        charged = Charge.objects.values_list("site", "account__user").annotate(Sum("amount"))
        return {
            "irrigations": [without_ids(f"/v1/sites/{well.site}/irrigations") for well in self.wells],
            "outages": [without_ids(f"/v1/sites/{well.site}/outages") for well in self.wells],
            "report": self.manager.rows(f"{self.path}/report", **SEASON),
            "shares": self.manager.rows(f"{self.path}/shares", **SEASON),
            "charged": {(site, user): amount for site, user, amount in charged},
        }


def cuts(count, rng):
    first = 0
    while first < count:
        yield first, (size := rng.randint(20, 600))
        first += size


def true_charge(run):
    """By the hour until the price changes, and by the m³ from then on."""
    total = 0
    for start, end, m3 in run.steps:
        before = min(max((PRICE_CHANGE - start) / (end - start), 0), 1)
        total += before * AN_HOUR * ((end - start) / HOUR) + (1 - before) * A_CUBIC_METRE * m3
    return total


@pytest.mark.slow
def test_a_season_is_within_half_a_percent_of_the_truth_in_any_order_and_its_shares_add_up(qapu, field):
    cooperative = Cooperative(qapu, field)
    before = transaction.savepoint()
    cooperative.play()
    records, commands = cooperative.records(), list(Command.objects.all())
    transaction.savepoint_rollback(before)
    partitions._known.clear()
    qapu.wipe_redis()

    errors = defaultdict(list)
    for well, rows, outages in zip(cooperative.wells, records["irrigations"], records["outages"], strict=True):
        by_start = {datetime.fromisoformat(row["start"]): row for row in rows}
        for run in (run for run in well.runs if not run.has_lost_packets):
            row = by_start[run.start]
            for name in ("hours", "kwh", "m3"):
                errors[name].append(abs(row[name] / getattr(run, name) - 1))
            assert row["end_reason"] == run.end_reason
            assert row["for_user"] == (None if run.member is None else cooperative.members[run.member].user.pk)
        if not well.loses_packets:
            assert len(rows) == len(well.runs)
            cut_times = [(run.end, run.cut_until) for run in well.runs if run.cut_until]
            assert [tuple(datetime.fromisoformat(row[key]) for key in ("start", "end")) for row in outages] == cut_times
            for number, member in enumerate(cooperative.members):
                owed = sum(true_charge(run) for run in well.runs if run.member == number)
                assert float(records["charged"].get((well.site, member.user.pk), 0)) == pytest.approx(owed, rel=0.005)
    worst = {name: max(own) for name, own in errors.items()}
    print(f"{len(errors['hours'])} irrigations in {season.DAYS} days; the largest errors: {worst}")
    assert len(errors["hours"]) > 80
    assert max(worst.values()) < 0.005

    assert len(records["report"]) == len(cooperative.wells)
    for row in records["report"]:
        shares = [share for share in records["shares"] if share["device_id"] == row["device_id"]]
        well = next(well for well in cooperative.wells if well.site == row["site"])
        assert len(shares) == MEMBERS + 1
        for name in ("hours", "kwh", "m3", "cost"):
            assert sum(Decimal(str(share[name])) for share in shares) == Decimal(str(row[name]))
        for name in ("hours", "kwh") if well.loses_packets else ("hours", "kwh", "m3"):
            assert row[name] == pytest.approx(sum(getattr(run, name) for run in well.runs), rel=0.005)

    cooperative.replay(commands)
    assert cooperative.records() == records
