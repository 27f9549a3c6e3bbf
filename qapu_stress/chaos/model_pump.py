"""A pump that keeps its own history, and the things that people do to it."""

import asyncio
import json
import random
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any

from apps.devices import serials
from qapu_stress.chaos import checks
from qapu_stress.chaos.cluster import Cluster
from qapu_stress.chaos.history import Answer, Command, History, Protection, Request, Run, Span, Trip
from qapu_stress.fake_devices import START, STOP, TIMEOUT_SECONDS, FakePump
from qapu_stress.waiting import wait_until

REST_SECONDS = 5
LOST_SHARE = 0.2  # of its acknowledgements, and of its reports after a command
POLL_SECONDS = 1
START_WAIT_SECONDS = 12
SCHEDULE_AHEAD_SECONDS = 3


class ModelPump(FakePump):
    def __init__(
        self, number: int, cluster: Cluster, bursts: Sequence[Span], rng: random.Random, limit_seconds: float
    ) -> None:
        address = f"{cluster.network}.{20 + number}"
        super().__init__(serials.from_number(2**35 + number), address, cluster.device_port, cluster.servers)
        self.cluster = cluster
        self.bursts = bursts
        self.rng = rng
        self.history = History(REST_SECONDS, limit_seconds)

    # The pump

    def acknowledge(self, writer: asyncio.StreamWriter) -> None:
        if self.rng.random() >= LOST_SHARE:
            super().acknowledge(writer)

    def obey(self, code: int) -> None:
        if code not in (START, STOP):
            super().obey(code)
            return
        if code == START:
            arrival = time.time()
            self.history.starts.append(arrival)
            self.history.connected[arrival] = self.last_connected
            self._switch_on(Run(arrival))
        else:
            self._switch_off()
        if self.rng.random() >= LOST_SHARE:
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
        return time.time() > checks.deadline(due, self.bursts, self.history.limit_seconds)

    async def wait_until_off(self, due: float) -> None:
        await wait_until(lambda: not self.is_running or self.is_overdue(due))

    async def wait_for_start(self, since: float, seconds: float = START_WAIT_SECONDS) -> bool:
        """A start is sent only once, so a fault may rightly lose it."""
        return await wait_until(lambda: max(self.history.starts, default=0) >= since, seconds)

    async def poll(self, is_done: Callable[[], Awaitable[object]]) -> None:
        began = time.time()
        while not await is_done() and not self.is_overdue(began):
            await asyncio.sleep(POLL_SECONDS)

    # Its owner, through the API

    async def _try(self, method: str, path: str, body: object = None, key: str = "") -> tuple[int, Any] | None:
        """Return None if a fault took the reply. The request may then have had its effect, or not."""
        with suppress(OSError, HTTPException, json.JSONDecodeError):
            status, content = await asyncio.to_thread(self.cluster.api.request, method, path, body, key)
            if status < 500:
                return status, json.loads(content)
        await asyncio.sleep(POLL_SECONDS)
        return None

    async def call(self, method: str, path: str, body: object = None) -> Any:
        """Retry a request that does no harm when it is repeated, until it is answered."""
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not (reply := await self._try(method, self.path + path, body)):
                pass
        return reply[1]

    async def request(self, command: Command, duration: int | None = None) -> Request:
        """Retry a command until it is answered, under one idempotency key."""
        body = {"command": command, "duration_sec": duration} if duration else {"command": command}
        key = uuid.uuid4().hex
        sent = time.time()
        was_lost = False
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not (reply := await self._try("POST", f"{self.path}/commands", body, key)):
                was_lost = True
        status, content = reply
        answer: Answer = "accepted"
        if status == 409 and command == "start":
            answer = "unknown" if was_lost else "refused"
        elif status >= 300:
            raise RuntimeError(f"a {command} was answered with {status}: {content}")
        self.history.requests.append(Request(command, sent, time.time(), answer, duration))
        return self.history.requests[-1]

    async def schedule(self, command: Command, duration: int | None = None) -> Request | None:
        """Make a schedule that is due in a moment. Return None if a fault let its time pass, and Qapu refused it."""
        due = int(time.time()) + SCHEDULE_AHEAD_SECONDS
        when = datetime.fromtimestamp(due, UTC)
        body = {"device_id": self.device_id, "name": command, "command": command, "duration_sec": duration}
        body |= {"kind": "date", "date": f"{when:%F}", "time": f"{when:%T}"}
        reply = await self._try("POST", "/v1/automations", body)
        if reply and reply[0] >= 300:
            return None
        answer: Answer = "accepted" if reply else "unknown"
        self.history.requests.append(Request(command, due, due, answer, duration, is_scheduled=True))
        return self.history.requests[-1]

    async def api_shows_state(self) -> bool:
        """A report from before the last switch does not count, as it may show the same state of an earlier run."""
        row = (await self.call("GET", ""))["pump"]
        last_run = self.history.runs[-1]
        switched = last_run.start if self.is_running else last_run.end
        if not row["report_time"] or datetime.fromisoformat(row["report_time"]).timestamp() < switched:
            return False
        self.history.states.append((time.time(), row["state"]))
        return row["state"] == ("running" if self.is_running else "off")

    async def api_shows_rested(self) -> bool:
        return (await self.call("GET", ""))["pump"]["may_start_at"] is None

    async def lockout_ids(self) -> list[int]:
        return [lockout["id"] for lockout in (await self.call("GET", "/lockouts"))["results"]]

    async def clear_lockouts(self) -> None:
        for span in self.history.lockouts:
            span.end = min(span.end, time.time())
        for lockout_id in await self.lockout_ids():
            await self.call("POST", f"/lockouts/{lockout_id}/clear", {})
