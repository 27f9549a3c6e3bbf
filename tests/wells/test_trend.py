"""The verdict on seeded seasons of 150 days. With `-s`, the slow test prints the rates that the docs give."""

import random
from dataclasses import dataclass
from datetime import timedelta

import pytest

from apps.wells import trend
from apps.wells.trend import Run
from tests.support.packets import NOW

DAYS = 150
LESS_FLOW = 0.8


@dataclass
class Season:
    weekdays: tuple = tuple(range(7))
    hours: tuple = (4, 10)
    scatter: float = 0.03  # the standard deviation of a whole run's water
    heads: tuple = (1,)  # each field's energy for a m³, against the first's
    are_named: bool = True
    days_a_field: int = 1
    drawdown: float = 0.0  # the share of the flow that is lost by the season's end

    def runs(self, seed, fault_day=DAYS, repair_day=DAYS):
        dice = random.Random(seed)
        for day in range(DAYS):
            if day % self.days_a_field == 0:
                field = dice.randrange(len(self.heads))
            if day % 7 in self.weekdays:
                hours = dice.uniform(*self.hours)
                flow = 100 / self.heads[field] * (1 - self.drawdown * day / DAYS)
                flow *= LESS_FLOW if fault_day <= day < repair_day else 1
                m3 = round(hours * flow * dice.gauss(1, self.scatter))  # The meter counts whole m³.
                kwh = hours * 37 * dice.gauss(1, 0.01)
                yield Run(NOW + timedelta(day), field if self.are_named else None, hours, kwh, m3)

    def verdicts(self, seed, until=DAYS, **fault):
        """Return each day on which the pump counts as declining, with that verdict."""
        runs, verdict, found = [], None, {}
        for run in self.runs(seed, **fault):
            if (day := (run.time - NOW).days) >= until:
                break
            runs = [each for each in [*runs, run] if each.time >= trend.reach(run.time, verdict)]
            if verdict := trend.judge(runs, run.time, verdict):
                found[day] = verdict
        return found

    def rates(self, seeds):
        """Return the share of healthy seasons with a warning, and that of faults which are caught within 7 days."""
        false_alarms = sum(bool(self.verdicts(seed)) for seed in range(seeds))
        fault_days = [40 + seed % 100 for seed in range(seeds)]
        caught = sum(
            any(found >= day for found in self.verdicts(seed, until=day + 7, fault_day=day))
            for seed, day in enumerate(fault_days)
        )
        return false_alarms / seeds, caught / seeds


TWICE = (0, 3)
# Each season, with the highest rate of false alarms and the lowest rate of catches that it may have
SEASONS = {
    "daily": (Season(), 0, 1),
    "twice a week": (Season(TWICE), 0, 0.99),
    "never stops": (Season(hours=(24, 24)), 0, 1),
    "short runs": (Season(hours=(0.25, 1), scatter=0.05), 0.01, 0.95),
    "daily, 6% scatter": (Season(scatter=0.06), 0.01, 0.97),
    "twice a week, 5% scatter": (Season(TWICE, scatter=0.05), 0.05, 0.9),
    "three named fields": (Season(heads=(1, 1.2, 1.45)), 0, 0.99),
    "three named fields, a week each": (Season(heads=(1, 1.2, 1.45), days_a_field=7), 0, 0.7),
    "three unnamed fields": (Season(heads=(1, 1.2, 1.45), are_named=False), 0.1, 0.5),
    "drawdown, daily": (Season(drawdown=0.2), 0, 1),
    "drawdown, twice a week": (Season(TWICE, drawdown=0.2), 0.02, 0.99),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SEASONS)
def test_the_rates_of_false_alarms_and_catches(name):
    season, most_false, fewest_caught = SEASONS[name]
    false_alarms, caught = season.rates(seeds=200)
    print(f"\n{name}: false alarms in {false_alarms:.1%} of seasons, {caught:.1%} caught within a week")
    assert false_alarms <= most_false
    assert caught >= fewest_caught


@pytest.mark.parametrize("name", ["daily", "twice a week", "three named fields", "drawdown, daily"])
def test_a_fifth_less_flow_is_caught_within_a_week_and_scatter_raises_nothing(name):
    assert SEASONS[name][0].rates(seeds=3) == (0, 1)


def test_a_decline_lasts_until_the_pump_is_replaced_and_says_what_it_wastes():
    found = Season(hours=(8, 8), scatter=0.01).verdicts(1, fault_day=40, repair_day=110)
    assert set(range(46, 110)) <= found.keys() <= set(range(40, 117))
    assert found[100].since == NOW + timedelta(40)
    assert found[100].percent == pytest.approx(25, abs=2)
    assert found[100].monthly_kwh == pytest.approx(30 * 8 * 37 / 5, rel=0.08)


def test_after_90_days_the_higher_use_is_the_usual_one():
    assert max(Season().verdicts(1, fault_day=40)) == 130


def test_one_odd_run_and_a_new_field_raise_nothing():
    usual = [Run(NOW + timedelta(day), "a", 8, 300, 800) for day in range(20)]
    odd = Run(NOW + timedelta(20), "a", 8, 300, 100)
    uphill = [Run(NOW + timedelta(day), "b", 8, 300, 500) for day in range(20, 27)]
    assert trend.judge([*usual, odd], odd.time, None) is None
    assert trend.judge(usual + uphill, uphill[-1].time, None) is None
