"""A pump that keeps its own history, and the things that people do to it."""

import asyncio
import random
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any

from qapu_project.launcher.messages import LaunchError
from qapu_stress.benchmark import fake_pump
from qapu_stress.benchmark.fake_pump import PATIENCE_SECONDS, START, STOP, FakePump
from qapu_stress.chaos import judge
from qapu_stress.chaos.history import Command, History, Outcome, Protection, Request, Run, Span, Trip
from qapu_stress.chaos.site import Site

REST_SECONDS = 5
LOST_SHARE = 0.2  # of its acknowledgements, and of its reports after a command
POLL_SECONDS = 1
SCHEDULE_AHEAD_SECONDS = 3


class ModelPump(FakePump):
    def __init__(self, device_id: str, address: str, site: Site, bursts: Sequence[Span], chance: random.Random) -> None:
        super().__init__(device_id, address, int(site.environment["QAPU_DEVICE_PORT"]), site.doors)
        self.site = site
        self.bursts = bursts
        self.chance = chance
        self.path = f"/v1/devices/{device_id}"
        self.history = History(REST_SECONDS)

    # The pump

    def answer(self) -> bytes:
        return b"" if self.chance.random() < LOST_SHARE else fake_pump.ACK

    def obey(self, code: int) -> None:
        if code not in (START, STOP):
            super().obey(code)
            return
        now = time.time()
        if code == START:
            self.history.starts.append(now)
            self._switch_on(Run(now))
        else:
            self._switch_off()
        if self.chance.random() >= LOST_SHARE:
            self.report()

    def _switch_on(self, run: Run) -> None:
        if not self.is_running:
            self.is_running = True
            self.history.runs.append(run)

    def _switch_off(self) -> None:
        if self.is_running:
            self.is_running = False
            self.history.runs[-1].end = time.time()

    def start_at_panel(self) -> None:
        self._switch_on(Run(time.time(), started_at_panel=True))
        self.report()

    def stop_at_panel(self) -> None:
        if self.is_running:
            self.history.runs[-1].stopped_at_panel = True
            self._switch_off()
            self.report()

    async def trip(self, protection: Protection) -> None:
        """Report the fault that the caller has set, and wait for the stop."""
        made = time.time()
        await self.report()
        self.history.trips.append(Trip(protection, made, time.time()))
        await self.wait_until_off(time.time())

    # Waiting

    def is_overdue(self, due: float) -> bool:
        return time.time() > judge.deadline(due, self.bursts)

    async def wait_until_off(self, due: float) -> None:
        while self.is_running and not self.is_overdue(due):
            await asyncio.sleep(0.05)

    async def wait_for_start(self, since: float, seconds: float) -> bool:
        """A start is sent only once, so a fault may rightly lose it."""
        end = time.time() + seconds
        while not (has_arrived := max(self.history.starts, default=0) >= since) and time.time() < end:
            await asyncio.sleep(0.05)
        return has_arrived

    async def poll(self, is_done: Callable[[], Awaitable[object]]) -> bool:
        began = time.time()
        while not await is_done():
            if self.is_overdue(began):
                return False
            await asyncio.sleep(POLL_SECONDS)
        return True

    # Its owner, through the API

    async def _try(self, path: str, body: dict[str, Any] | None, key: str = "") -> tuple[int, Any] | None:
        """None if a fault took the answer, in which case the request may or may not have had its effect."""
        with suppress(OSError, HTTPException):
            status, content = await asyncio.to_thread(
                self.site.request, "GET" if body is None else "POST", path, body, key
            )
            if status < 500:
                return status, content
        await asyncio.sleep(POLL_SECONDS)
        return None

    async def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """For a request that does no harm when it is repeated."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (answer := await self._try(self.path + path, body)):
                pass
        return answer[1]

    async def ask(self, command: Command, duration: int | None = None) -> Request:
        """Send it until it is answered, under one idempotency key."""
        body: dict[str, Any] = {"command": command} | ({"duration_sec": duration} if duration else {})
        sent, key, was_lost = time.time(), uuid.uuid4().hex, False
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (answer := await self._try(f"{self.path}/commands", body, key)):
                was_lost = True
        status, content = answer
        outcome: Outcome = "accepted"
        if status == 409 and command == "start":
            outcome = "unknown" if was_lost else "refused"
        elif status >= 300:
            raise LaunchError(f"a {command} was answered with {status}: {content}")
        self.history.requests.append(request := Request(command, sent, time.time(), outcome, duration))
        return request

    async def schedule(self, command: Command, duration: int | None = None) -> Request | None:
        """Make a schedule that is due in a moment. None if Qapu refuses it, as when a fault let its time pass."""
        due = int(time.time()) + SCHEDULE_AHEAD_SECONDS
        when = datetime.fromtimestamp(due, UTC)
        body = {"device_id": self.device_id, "name": command, "command": command, "duration_sec": duration}
        answer = await self._try("/v1/automations", body | {"kind": "date", "date": f"{when:%F}", "time": f"{when:%T}"})
        if answer and answer[0] >= 300:
            return None
        request = Request(command, due, due, "accepted" if answer else "unknown", duration, is_scheduled=True)
        self.history.requests.append(request)
        return request

    async def is_shown(self, wanted: str) -> bool:
        state = (await self.call(""))["pump"]["state"]
        self.history.states.append((time.time(), state))
        return state == wanted

    async def lockouts(self) -> list[dict[str, Any]]:
        return (await self.call("/lockouts"))["results"]

    async def clear_lockouts(self) -> None:
        for span in self.history.lockouts:
            span.end = min(span.end, time.time())
        for lockout in await self.lockouts():
            await self.call(f"/lockouts/{lockout['id']}/clear", {})
