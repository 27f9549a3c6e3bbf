"""Plays the stories on model pumps while the faults last, in a thread of its own, and has them judged."""

import asyncio
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from apps.devices import serials
from qapu_project.launcher.messages import LaunchError, say
from qapu_stress.chaos import stories
from qapu_stress.chaos.history import Span
from qapu_stress.chaos.judge import Judge
from qapu_stress.chaos.model_pump import REST_SECONDS, ModelPump
from qapu_stress.chaos.site import Site
from qapu_stress.chaos.stories import Story

FAULTS_AN_EVENT = 50  # each kind of event must happen once, and once more for every so many faults
REPORT_SECONDS = 4
EXTRA_ROUNDS = 2
EXPLAINED_SECONDS = 45
PATIENCE_SECONDS = 400


class Pumps:
    def __init__(self, site: Site, fault_count: int, seed: int) -> None:
        self.site = site
        self.bursts: list[Span] = []
        self.least_events = 1 + fault_count // FAULTS_AN_EVENT
        self.stories = [*stories.SHORT, *(stories.LONG if fault_count >= FAULTS_AN_EVENT else [])]
        self.pumps = [
            ModelPump(
                serials.from_number(2**35 + number),
                f"{site.network}.{20 + number}",
                site,
                self.bursts,
                random.Random(f"{seed} {number}"),
            )
            for number in range(len(self.stories))
        ]
        self.began = time.time()
        self.failures: list[str] = []
        self.faults_ended = threading.Event()
        self._stories_ended = threading.Event()
        self._closing = threading.Event()

    def register(self) -> None:
        api, device_ids = self.site.api, [pump.device_id for pump in self.pumps]
        owner = api("/v1/users", {"username": "farmer", "password": f"farmer of {random.random()}"})["id"]
        for pump in self.pumps:
            api("/v1/devices", {"device_id": pump.device_id, "time_zone": "UTC"})
            api(f"{pump.path}/install", {"user": owner})
            api(pump.path, {"rest_sec": REST_SECONDS}, method="PATCH")
        steps = [{"channel": "inbox"}, {"channel": "command", "command": "stop"}]
        for name, rule in stories.PROTECTIONS.items():
            group = {"name": name, "devices": device_ids, "rules": [rule], "actions": steps, "cooldown_sec": 1800}
            api("/v1/rule-groups", group)

    @contextmanager
    def playing(self) -> Iterator[None]:
        """The pumps take calls until the block ends, and by then Qapu has accepted all their packets."""
        thread = threading.Thread(target=lambda: asyncio.run(self._play()), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.faults_ended.set()
            self._closing.set()
        thread.join(PATIENCE_SECONDS)

    def wait_for_stories(self) -> None:
        if not self._stories_ended.wait(PATIENCE_SECONDS):
            raise LaunchError(f"the pumps' stories did not end within {PATIENCE_SECONDS} s.")

    def events(self) -> Counter[str]:
        return sum((Judge(pump.history, self.bursts).events() for pump in self.pumps), Counter[str]())

    def problems(self) -> Iterator[str]:
        yield from self.failures
        for pump in self.pumps:
            for when, violation in Judge(pump.history, self.bursts).violations():
                yield f"pump {pump.device_id}, {when - self.began:.1f} s into the run: {violation}"
        for story in stories.SHORT:
            for event in self._lacking(story):
                yield f"too few of '{event}': {self.events()[event]}, and not {self.least_events}"

    def explain_violations(self) -> None:
        """Print what happened around each pump's first violation."""
        for pump in self.pumps:
            if violations := Judge(pump.history, self.bursts).violations():
                say(f"Pump {pump.device_id}:")
                for when, line in sorted([*pump.history.timeline(), *violations]):
                    if abs(when - violations[0][0]) < EXPLAINED_SECONDS:
                        say(f"{when - self.began:8.1f}  {line}")

    def _lacking(self, story: Story) -> list[str]:
        events = self.events()
        return [event for event in stories.SHORT.get(story, []) if events[event] < self.least_events]

    async def _play(self) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(self.pumps)))
        for pump in self.pumps:
            await pump.listen()
        reporting = asyncio.create_task(self._report_regularly())
        await asyncio.gather(*map(self._play_one, self.pumps, self.stories))
        reporting.cancel()
        for pump in self.pumps:
            pump.report()  # which settles its last stop
        self._stories_ended.set()
        while not self._closing.is_set():
            await asyncio.sleep(0.05)
        for pump in self.pumps:
            pump.stop_listening()
            pump.history.end = time.time()
        while unsent := [task for pump in self.pumps for task in pump.unsent]:
            await asyncio.wait(unsent)

    async def _report_regularly(self) -> None:
        while True:
            await asyncio.sleep(REPORT_SECONDS)
            for pump in self.pumps:
                if not pump.unsent:
                    pump.report()

    async def _play_one(self, pump: ModelPump, own_story: Story) -> None:
        """Its own story, then others by chance; and its own again after the faults, if they kept spoiling it."""
        story = own_story
        try:
            await pump.report()
            while not self.faults_ended.is_set():
                await self._play_story(pump, story)
                story = pump.chance.choice([own_story, pump.chance.choice(list(stories.SHORT))])
            for _ in range(EXTRA_ROUNDS):
                if self._lacking(own_story):
                    await self._play_story(pump, own_story)
        except Exception as error:  # in this thread, nobody else would see it
            self.failures.append(f"pump {pump.device_id} could not go on: {error!r}")

    async def _play_story(self, pump: ModelPump, story: Story) -> None:
        """Afterwards the pump is off, no start waits for it, and it has no lock-out."""
        began = time.time()
        await story(pump)
        starts = [request for request in pump.history.requests if request.command == "start" and request.sent >= began]
        asked = sum(request.outcome != "refused" for request in starts)
        if pump.is_running or asked > sum(arrival >= began for arrival in pump.history.starts):
            await stories.stop(pump)
        pump.stop_at_panel()
        await pump.clear_lockouts()
