"""A season of a cooperative's wells: what really happened, and the packets that their devices sent of it."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from apps.ops.simulator import physics

FIRST_DAY = datetime(2026, 4, 30, 21, tzinfo=UTC)  # midnight in Istanbul
DAYS = 92
LAST_MOMENT = FIRST_DAY + timedelta(DAYS)
SECOND, MINUTE, HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)
FLOW = 180


@dataclass
class Run:
    start: datetime
    end: datetime
    member: int | None  # who started it through the API, or None at the control panel
    planned_end: datetime
    cut_until: datetime | None  # if a power cut ended it
    kwh: float = 0
    m3: float = 0
    has_lost_packets: bool = False
    steps: list = field(default_factory=list)  # (start, end, m³)

    @property
    def hours(self):
        return (self.end - self.start) / HOUR

    @property
    def end_reason(self):
        if self.cut_until:
            return "power_cut"
        return "panel" if self.member is None else "planned"

    def flow_at(self, time):
        """The water level sinks while the pump runs."""
        return FLOW * (1 - 0.005 * ((time - self.start) / HOUR))


class Well:
    """The simulator's pump, on a supply that fails now and then. `has_meters` gives it running totals."""

    def __init__(self, number, members, *, has_meters=False, loses_packets=False, is_swapped=False):
        self.rng = random.Random(number)
        self.pump = physics.Pump("", number, is_running=False)
        self.has_meters, self.loses_packets = has_meters, loses_packets
        self.runs = list(self._plan(members))
        self.swap_time = None
        if is_swapped:
            self.swap_time = next(run for run in self.runs[len(self.runs) // 2 :] if not run.cut_until).start + HOUR
        self.packets = list(self._report())

    def _plan(self, members):
        time = FIRST_DAY
        while (time := time + self.rng.randint(20 * 3600, 90 * 3600) * SECOND) < LAST_MOMENT - 14 * HOUR:
            planned_end = end = time + self.rng.randint(3, 10) * HOUR
            cut_until = None
            if self.rng.random() < 0.15:
                end = time + self.rng.randint(5000, 9000) * SECOND
                cut_until = end + self.rng.randint(1200, 5400) * SECOND
            yield Run(time, end, self.rng.choice([None, *range(members)]), planned_end, cut_until)
            time = planned_end

    def _report(self):
        """Yield (time, payload): every 10 minutes running, every 30 otherwise, and at once on a change."""
        changes = {time for run in self.runs for time in (run.start, run.end, run.cut_until) if time}
        if self.swap_time:  # The old device's last packet, and the new one's first
            changes |= {self.swap_time - SECOND, self.swap_time + SECOND}
        time, counted, silent_until = FIRST_DAY, defaultdict(float), FIRST_DAY
        while time <= LAST_MOMENT:
            run = next((each for each in self.runs if each.start <= time < each.end), None)
            self.pump.is_running = bool(run)
            if self.loses_packets and self.rng.random() < 0.004:
                silent_until = time + self.rng.randint(1, 5) * HOUR
            if time < silent_until or (self.loses_packets and self.rng.random() < 0.01):
                for near in self.runs:
                    near.has_lost_packets |= near.start - 30 * MINUTE <= time <= near.end
            else:
                yield time, self._payload(time, run, counted)
                counted = defaultdict(float, counted if self.has_meters else {}) | {"T_Pump": 0}
            following = min([time + (10 if run else 30) * MINUTE, *(each for each in changes if each > time)])
            if run:
                self._pump(run, time, following, counted)
            time = following

    def _pump(self, run, start, end, counted):
        hours, rates = (end - start) / HOUR, self.pump.rates(start)
        m3 = run.flow_at(start + (end - start) / 2) * hours
        for phase in range(3):
            counted[phase] += rates[f"AE{phase}"] * hours
            run.kwh += rates[f"AE{phase}"] * hours * physics.CT_RATIO
        counted["T_Pump"] += 60 * hours
        counted["m3"] += m3
        run.m3 += m3
        run.steps.append((start, end, m3))

    def _payload(self, time, run, counted):
        payload = {name: self.pump.readings(time)[name] for name in ("STATUS", "VRMS", "IRMS")}
        if any(each.cut_until and each.end <= time < each.cut_until for each in self.runs):
            payload |= {"STATUS": 0, "VRMS": [0, 0, 0]}
        payload |= {"AE": [round(counted[phase], 5) for phase in range(3)], "T_Pump": round(counted["T_Pump"], 2)}
        if self.has_meters:
            return payload | {"WATER_TOT": round(5000 + counted["m3"], 2)}
        flow = run.flow_at(time) * self.rng.gauss(1, 0.003) if run else 0
        return payload | {
            "WFOUT": round(flow / 3 if run and time == run.start else flow, 1)
        }  # It is still building up.
