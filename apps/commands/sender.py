"""The sender: one process that calls every device at once, so that none waits for another.

It is woken by PostgreSQL and not by Celery, so a stop queues behind nothing and goes out even while Redis is away.
"""

import errno
import resource
import selectors
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from django.conf import settings
from django.db import connection
from django.utils import timezone

from apps.commands import delivery, pumps, wire
from apps.commands.models import Reason
from apps.core import locks, sql
from apps.devices.addresses import safe_addresses

CONNECT_SECONDS = 10
ANSWER_SECONDS = 20
MAX_CALLS = 10_000
DIALS_A_TURN = 200
CALLS_A_TRANSACTION = 100  # a new stop is looked for between two of them
LOCKED_SECONDS = 0.02  # before another try for a pump that was locked
IDLE_SECONDS = 0.5


@dataclass
class Call:
    device_id: str
    address: str
    due_time: datetime
    is_urgent: bool
    socket: socket.socket
    deadline: float
    received: bytes | None = None  # None until the command is written


class Sender:
    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.calls: dict[str, Call] = {}
        self.capacity = min(MAX_CALLS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 50)
        self.connected: dict[str, Call] = {}  # to which nothing has been written yet
        self.answers: dict[str, int | None] = {}  # of calls that are over, and not yet recorded
        self.failed: dict[str, tuple[datetime, Reason]] = {}
        self.next_round = 0.0

    def run(self) -> None:
        """Send until the connection to PostgreSQL breaks. A second sender stands by until the first is gone."""
        with locks.for_session(locks.Lock.SENDER) as is_ours:
            if not is_ours:
                return
            delivery.end_abandoned(timezone.now())
            sql.execute(f"LISTEN {pumps.CHANNEL}")
            self.selector.register(connection.connection.fileno(), selectors.EVENT_READ)
            while True:
                self.turn(IDLE_SECONDS)

    def close(self) -> None:
        for call in list(self.calls.values()):
            self._hang_up(call)
        self.selector.close()

    def turn(self, patience: float) -> None:
        has_dialled = self._dial_due()
        # A notice that came in with a query's result has been read already, and would not wake the selector.
        with connection.wrap_database_errors:
            notices = list(connection.connection.notifies(timeout=0))
        if has_dialled or notices:
            patience = 0
        elif self.connected or self.answers:
            patience = min(patience, LOCKED_SECONDS)
        for key, _ in self.selector.select(patience):
            if key.data:
                self._on_ready(key.data)
        for call in [call for call in self.calls.values() if call.deadline < time.monotonic()]:
            self._give_up(call)

        self._speak()
        self._record_answers()
        if self.failed:
            delivery.note_failures(self.failed, timezone.now())
            self.failed = {}
        if time.monotonic() >= self.next_round:
            self.next_round = time.monotonic() + IDLE_SECONDS
            pumps.reconcile_due(timezone.now())
            self._make_way_for_stops()

    def _make_way_for_stops(self) -> None:
        if unanswered := [device_id for device_id, call in self.calls.items() if call.received is not None]:
            for device_id in delivery.in_a_stops_way(unanswered):
                self._give_up(self.calls[device_id])

    def _dial_due(self) -> bool:
        now, room = timezone.now(), self.capacity - len(self.calls)
        # Repeats leave a fifth of the sockets free for first tries.
        busy, is_crowded = [*self.calls, *self.answers], room < self.capacity / 5
        due = delivery.due(now, busy, min(room, DIALS_A_TURN), first_tries_only=is_crowded)
        addresses = safe_addresses([device_id for device_id, *_ in due], now) if due else {}
        for device_id, due_time, has_stop in due:
            if not (address := addresses.get(device_id)):
                self.failed[device_id] = due_time, Reason.NO_ADDRESS
            elif opened := _connect(address):
                call = Call(device_id, address, due_time, has_stop, opened, time.monotonic() + CONNECT_SECONDS)
                self.calls[device_id] = call
                self.selector.register(opened, selectors.EVENT_WRITE, call)
            else:
                self.failed[device_id] = due_time, Reason.UNREACHABLE
        return bool(due)

    def _on_ready(self, call: Call) -> None:
        if call.received is not None:
            self._listen(call)
        elif call.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._give_up(call)
        else:
            self.selector.unregister(call.socket)
            self.connected[call.device_id] = call

    def _speak(self) -> None:
        calls = sorted(self.connected.values(), key=lambda call: not call.is_urgent)[:CALLS_A_TRANSACTION]
        if not calls:
            return
        requests = delivery.begin({call.device_id: call.address for call in calls}, timezone.now())
        for device_id, request in requests.items():
            call = self.connected.pop(device_id)
            self.selector.register(call.socket, selectors.EVENT_READ, call)
            if not request:
                self._hang_up(call)
                continue
            call.received, call.deadline = b"", time.monotonic() + ANSWER_SECONDS
            with suppress(OSError):  # which the next read will meet too
                call.socket.send(request)

    def _record_answers(self) -> None:
        """Stops that are ready to go come first."""
        if self.answers and len(self.connected) < CALLS_A_TRANSACTION:
            some = dict(islice(self.answers.items(), CALLS_A_TRANSACTION))
            for device_id in delivery.end(some, timezone.now()):
                del self.answers[device_id]

    def _listen(self, call: Call) -> None:
        try:
            more = call.socket.recv(wire.LONGEST_ANSWER)
        except OSError:
            more = b""
        call.received = (call.received or b"") + more
        answer = wire.answer(call.received)
        if answer is not None or not more or len(call.received) > wire.LONGEST_ANSWER:
            self._hang_up(call)
            self.answers[call.device_id] = answer

    def _give_up(self, call: Call) -> None:
        self._hang_up(call)
        if call.received is None:
            self.failed[call.device_id] = call.due_time, Reason.UNREACHABLE
        else:
            self.answers[call.device_id] = None

    def _hang_up(self, call: Call) -> None:
        if not self.connected.pop(call.device_id, None):
            self.selector.unregister(call.socket)
        call.socket.close()
        del self.calls[call.device_id]


def _connect(address: str) -> socket.socket | None:
    try:
        opened = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError:
        return None
    opened.setblocking(False)
    source = settings.QAPU_COMMAND_SOURCE_ADDRESS  # a modem's firewall takes calls only from certain addresses
    with suppress(OSError):
        if source and (":" in source) == (":" in address):
            opened.bind((source, 0))
        if opened.connect_ex((address, settings.QAPU_DEVICE_PORT)) in (0, errno.EINPROGRESS):
            return opened
    opened.close()
    return None
