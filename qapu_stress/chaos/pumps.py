"""Plays the scenarios on model pumps while the faults last, and has their histories checked."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Iterator

from qapu_project.launcher.messages import say
from qapu_stress.chaos import scenarios
from qapu_stress.chaos.checks import HistoryChecker
from qapu_stress.chaos.cluster import Cluster
from qapu_stress.chaos.history import LIMIT_SECONDS, Span
from qapu_stress.chaos.model_pump import REST_SECONDS, ModelPump
from qapu_stress.chaos.scenarios import Scenario

FAULTS_AN_EVENT = 50  # Each kind of event must happen once, and once more for every so many faults.
REPORT_SECONDS = 4
EXTRA_ROUNDS = 5
EXPLAINED_SECONDS = 45
STEPS = [{"channel": "inbox"}, {"channel": "command", "command": "stop"}]


class ModelPumps:
    def __init__(self, cluster: Cluster, fault_count: int, seed: int, limit_seconds: float = LIMIT_SECONDS) -> None:
        self.cluster = cluster
        self.bursts: list[Span] = []
        self.least_events = 1 + fault_count // FAULTS_AN_EVENT
        self.scenarios = [*scenarios.SHORT, *(scenarios.LONG if fault_count >= FAULTS_AN_EVENT else [])]
        self.pumps = [
            ModelPump(number, cluster, self.bursts, random.Random(f"{seed} {number}"), limit_seconds)
            for number in range(len(self.scenarios))
        ]
        self.began = time.time()
        self.failures: list[str] = []
        self.faults_ended = False

    def register(self) -> None:
        call = self.cluster.api.call
        owner = self.cluster.create_user("farmer")
        for pump in self.pumps:
            call("POST", "/v1/devices", device_id=pump.device_id, time_zone="UTC")
            call("POST", f"{pump.path}/install", user=owner)
            call("PATCH", pump.path, rest_sec=REST_SECONDS)
        devices = [pump.device_id for pump in self.pumps]
        for name, rule in scenarios.PROTECTIONS.items():
            call("POST", "/v1/rule-groups", name=name, devices=devices, rules=[rule], actions=STEPS, cooldown_sec=1800)

    async def play(self) -> None:
        reporting = asyncio.create_task(self._report_regularly())
        await asyncio.gather(*map(self._play_one, self.pumps, self.scenarios))
        reporting.cancel()
        for pump in self.pumps:
            pump.report()  # This confirms its last stop.

    async def go_offline(self) -> None:
        """End the histories, and return when Qapu has accepted every packet."""
        for pump in self.pumps:
            pump.listener.close()
            pump.history.end = time.time()
        while unsent := [task for pump in self.pumps for task in pump.unsent]:
            await asyncio.wait(unsent)

    def events(self) -> Counter[str]:
        return sum((HistoryChecker(pump.history, self.bursts).events() for pump in self.pumps), Counter[str]())

    def problems(self) -> Iterator[str]:
        yield from self.failures
        for pump in self.pumps:
            for when, violation in HistoryChecker(pump.history, self.bursts).violations():
                yield f"pump {pump.device_id}, {when - self.began:.1f} s into the run: {violation}"
        for scenario in scenarios.SHORT:
            for event in self._rare_events(scenario):
                yield f"too few of '{event}': {self.events()[event]}, and not {self.least_events}"

    def explain_violations(self) -> None:
        """Print what happened around each pump's first violation."""
        for pump in self.pumps:
            if violations := HistoryChecker(pump.history, self.bursts).violations():
                say(f"Pump {pump.device_id}:")
                for when, line in sorted([*pump.history.timeline(), *violations]):
                    if abs(when - violations[0][0]) < EXPLAINED_SECONDS:
                        say(f"{when - self.began:8.1f}  {line}")

    def _rare_events(self, scenario: Scenario) -> list[str]:
        events = self.events()
        return [event for event in scenarios.SHORT.get(scenario, []) if events[event] < self.least_events]

    async def _report_regularly(self) -> None:
        while True:
            await asyncio.sleep(REPORT_SECONDS)
            for pump in self.pumps:
                if not pump.unsent:
                    pump.report()

    async def _play_one(self, pump: ModelPump, own: Scenario) -> None:
        """Play its own scenario, and then random ones. Repeat its own after the faults if they kept spoiling it."""
        scenario = own
        await pump.listen()
        try:
            await pump.report()
            while not self.faults_ended:
                await scenarios.play(scenario, pump)
                scenario = pump.rng.choice([own, pump.rng.choice(list(scenarios.SHORT))])
            for _ in range(EXTRA_ROUNDS):
                if self._rare_events(own) and not HistoryChecker(pump.history, self.bursts).violations():
                    await scenarios.play(own, pump)
        except Exception as error:  # The other pumps go on, and this one's history is still checked.
            self.failures.append(f"pump {pump.device_id} could not go on: {error!r}")
