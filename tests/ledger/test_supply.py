from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.ledger import supply
from apps.ledger.timeline import Reading
from apps.ledger.wording import Wording

MONDAY = datetime(2026, 7, 6, tzinfo=UTC)
WEEK = 7 * 24 * 60
HOUR = timedelta(hours=1)


def reading(minute, volts):
    if not isinstance(volts, dict):
        volts = dict(
            zip(("VRMS_R", "VRMS_S", "VRMS_T"), volts if isinstance(volts, list) else [volts] * 3, strict=True)
        )
    return Reading(MONDAY + timedelta(minutes=minute), volts)


def assess(by_minute, days=7, zone="UTC"):
    readings = [reading(minute, by_minute[minute]) for minute in sorted(by_minute)]
    return supply.assess(readings, MONDAY, MONDAY + timedelta(days), ZoneInfo(zone), 230)


def steady(volts, first=0, last=WEEK, step=30):
    return dict.fromkeys(range(first, last, step), volts)


def verdicts(findings):
    return list(findings.verdicts.values())


def events(findings):
    return [(each.kind, "".join(each.phases), each.duration / HOUR, each.extreme) for each in findings.excursions]


def test_four_running_hours_at_200_v_are_within_although_they_are_many_readings():
    findings = assess(steady(230) | steady(200, 600, 840, step=10))
    assert verdicts(findings) == ["within"]
    assert findings.weeks[0].within_pct == 97.61


def test_twelve_idle_hours_at_200_v_are_outside_although_they_are_few_readings():
    findings = assess(steady(200, 0, 720) | steady(230, 720, step=10))
    assert verdicts(findings) == ["outside"]
    assert findings.weeks[0].within_pct == 92.85
    assert Wording().finding(findings) == (
        "The voltage was outside EN 50160's limits in the one week that could be judged; under-voltage reached 200 V."
    )


@pytest.mark.parametrize(
    ("volts", "minutes", "verdict"),
    [
        (253, 600, "within"),
        (207, 600, "within"),
        (200, 504, "within"),
        (200, 505, "outside"),
        (253.1, 1, "outside"),
        (195.5, 1, "within"),
        (195.4, 1, "outside"),
        (0, 900, "within"),
    ],
)
def test_the_limits(volts, minutes, verdict):
    assert verdicts(assess(steady(230) | steady(volts, 0, minutes) | {minutes: 230})) == [verdict]


@pytest.mark.parametrize(
    ("readings", "verdict"),
    [
        ({600: 230}, None),
        ({600: 270}, None),
        (steady(230, 0, WEEK // 2 - 30), None),
        (steady(230, 0, WEEK // 2), "within"),
        (steady(0) | {600: 230}, None),
        (steady({"VRMS_R": 230}) | {600: 230}, None),
    ],
)
def test_a_week_that_is_mostly_unknown_has_no_verdict(readings, verdict):
    findings = assess(readings)
    assert verdicts(findings) == [verdict]
    assert Wording().finding(findings).startswith("No week has enough") == (verdict is None)


def test_a_week_without_readings_is_listed_and_not_counted():
    findings = assess(steady(230) | steady(260, 2 * WEEK, 3 * WEEK), days=21)
    assert verdicts(findings) == ["within", None, "outside"]
    assert "in 1 of the 2 weeks that could be judged" in Wording().finding(findings)


def test_one_phase_dead_all_week_is_a_lost_phase_and_the_week_fails():
    findings = assess(steady([230, 0, 230]))
    assert verdicts(findings) == ["outside"]
    assert events(findings) == [("lost", "S", 168, 0)]
    assert [Wording().verdict(week) for week in findings.weeks] == ["Within", "Outside: lost phase", "Within"]
    assert Wording().finding(findings).endswith("a phase (S) was lost for 7 d in all.")


def test_a_three_phase_event_is_one_excursion():
    findings = assess(steady(230) | {600: [260, 230, 230], 610: [262, 261, 259], 620: 230})
    assert events(findings) == [("over", "RST", 1 / 3, 262)]


@pytest.mark.parametrize("start", [600, 1380])
def test_a_three_hour_cut_is_one_interruption_also_over_midnight(start):
    findings = assess(steady(230, 10) | steady(0, start + 10, start + 190))
    assert verdicts(findings) == ["within"]
    assert events(findings) == [("interruption", "RST", 3, 0)]
    assert Wording().length(findings.excursions[0]) == "3 h"


def test_a_cut_in_which_the_device_is_silent_lasts_until_the_power_is_back_and_says_so():
    findings = assess(steady(230, 0, 600) | {600: 0} | steady(230, 780))
    assert events(findings) == [("interruption", "RST", 3, 0)]
    assert Wording().length(findings.excursions[0]) == "3 h, of which 1 h 55 min without readings"
    assert Wording().finding(findings).endswith("interrupted for 3 h in all (1 h 55 min of it without readings).")


def test_silence_alone_is_a_gap_and_a_long_one_ends_an_excursion():
    assert events(silent := assess(steady(230, 0, 600) | steady(230, 780))) == []
    assert [until - since for since, until in silent.gaps] == [3.5 * HOUR]
    findings = assess({0: 260, 120: 260, 130: 230, 140: 0, 3000: 230})
    assert [Wording().length(each) for each in findings.excursions] == [
        "1 h 5 min; its end was not recorded",
        "10 min",
        "10 min; its end was not recorded",
    ]


def test_an_extreme_between_two_readings_has_no_duration_and_fails_no_week():
    dip = {"VRMS_R": 230, "VRMS_S": 230, "VRMS_T": 230, "VRMS_MIN_R": 150, "VRMS_MIN_S": 160}
    findings = assess(steady(230) | {600: dip, 900: 200, 930: dip})
    assert verdicts(findings) == ["within"]
    assert events(findings) == [("under", "RS", 0, 150), ("under", "RST", 0.5, 150)]
    assert Wording().length(findings.excursions[0]) == "unknown; before this reading"


def test_a_days_last_reading_holds_as_long_as_the_one_before_and_an_only_one_65_minutes():
    def judged(*minutes, zone="UTC"):
        return assess(dict.fromkeys(minutes, 230), zone=zone).weeks[0].judged / timedelta(minutes=1)

    assert [judged(0), judged(0, 10), judged(0, 200), judged(1400, 1430), judged(1430, 1450)] == [65, 20, 130, 40, 75]
    assert judged(1250, zone="Europe/Istanbul") == 10


@given(st.dictionaries(st.integers(0, 3000), st.lists(st.sampled_from([0, 200, 230, 260]), min_size=3, max_size=3)))
def test_every_bad_reading_lies_in_an_excursion_and_no_time_counts_twice(by_minute):
    findings = assess(by_minute)
    for minute, volts in by_minute.items():
        time = MONDAY + timedelta(minutes=minute)
        assert any(each.start <= time < each.end for each in findings.excursions) == (volts != [230] * 3)
    for kind in ("over", "under", "lost", "interruption"):
        found = findings.of_kind(kind)
        assert all(before.end < after.start for before, after in pairwise(found))
    assert all(week.judged_pct <= findings.coverage_pct for week in findings.weeks)
