"""The sender: one process that calls every device at once, so that none waits for another.

The `send_commands` management command runs it. `save` in pumps.py wakes it with a PostgreSQL NOTIFY and not through
Celery, so a stop waits in no task queue and goes out even while Redis is down.
"""

import errno
import resource
import selectors
import socket
import struct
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
CONNECTS_PER_POLL = 200
CALLS_PER_TRANSACTION = 100  # Between two transactions, the sender looks for new stops.
LOCK_RETRY_SECONDS = 0.02  # for a pump that another transaction had locked
IDLE_SECONDS = 0.5
# Values of SO_LINGER. After a plain close the kernel goes on sending for minutes, and a start could arrive that late.
RESET_ON_CLOSE, PLAIN_CLOSE = struct.pack("ii", 1, 0), struct.pack("ii", 0, 0)


@dataclass
class Call:
    device_id: str
    address: str
    due_time: datetime
    has_stop: bool
    socket: socket.socket
    deadline: float
    received: bytes | None = None  # None until the command is written


class Sender:
    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.calls: dict[str, Call] = {}
        self.capacity = min(MAX_CALLS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 50)
        self.connected: dict[str, Call] = {}  # calls to which nothing has been written yet
        self.answers: dict[str, int | None] = {}  # answers that are not yet recorded
        self.failed: dict[str, tuple[datetime, Reason]] = {}
        self.next_reconcile = 0.0

    def run(self) -> None:
        """Send until the connection to PostgreSQL breaks. A second sender stands by until the first is gone."""
        with locks.for_session(locks.Lock.SENDER) as is_ours:
            if not is_ours:
                return
            delivery.end_abandoned_calls(timezone.now())
            sql.execute(f"LISTEN {pumps.CHANNEL}")
            self.selector.register(connection.connection.fileno(), selectors.EVENT_READ)
            while True:
                self.poll(IDLE_SECONDS)

    def close(self) -> None:
        for call in list(self.calls.values()):
            self._close_call(call)
        self.selector.close()

    def poll(self, timeout: float) -> None:
        """Connect to the devices that are due, wait for the sockets, send the commands and record the answers."""
        had_due_calls = self._connect_due()
        # A notification that came in with a query's result has been read already, and would not wake the selector.
        with connection.wrap_database_errors:
            notifications = list(connection.connection.notifies(timeout=0))
        if had_due_calls or notifications:
            timeout = 0
        elif self.connected or self.answers:
            timeout = min(timeout, LOCK_RETRY_SECONDS)
        for key, _ in self.selector.select(timeout):
            if key.data:
                self._on_ready(key.data)
        for call in [call for call in self.calls.values() if call.deadline < time.monotonic()]:
            self._abort(call)

        self._send_commands()
        self._record_answers()
        if self.failed:
            delivery.record_failures(self.failed, timezone.now())
            self.failed = {}
        if time.monotonic() >= self.next_reconcile:
            self.next_reconcile = time.monotonic() + IDLE_SECONDS
            pumps.reconcile_due(timezone.now())
            self._abort_calls_blocking_stops()

    def _abort_calls_blocking_stops(self) -> None:
        if unanswered := [device_id for device_id, call in self.calls.items() if call.received is not None]:
            for device_id in delivery.calls_blocking_stops(unanswered):
                self._abort(self.calls[device_id])

    def _connect_due(self) -> bool:
        now = timezone.now()
        free = self.capacity - len(self.calls)
        is_crowded = free < self.capacity / 5  # Retries leave a fifth of the sockets free for first tries.
        busy = [*self.calls, *self.answers]
        due = delivery.due_calls(now, busy, min(free, CONNECTS_PER_POLL), first_tries_only=is_crowded)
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
            self._read_answer(call)
        elif call.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._abort(call)
        else:
            self.selector.unregister(call.socket)
            self.connected[call.device_id] = call

    def _send_commands(self) -> None:
        calls = sorted(self.connected.values(), key=lambda call: not call.has_stop)[:CALLS_PER_TRANSACTION]
        if not calls:
            return
        requests = delivery.begin_calls({call.device_id: call.address for call in calls}, timezone.now())
        for device_id, request in requests.items():
            call = self.connected.pop(device_id)
            self.selector.register(call.socket, selectors.EVENT_READ, call)
            if not request:
                self._close_call(call)
                continue
            call.received, call.deadline = b"", time.monotonic() + ANSWER_SECONDS
            with suppress(OSError):  # The next read meets the same error, and ends the call.
                call.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
                call.socket.send(request)  # Here the command goes on the wire.

    def _record_answers(self) -> None:
        """While many calls wait to be sent, which may be stops, the answers wait."""
        if self.answers and len(self.connected) < CALLS_PER_TRANSACTION:
            batch = dict(islice(self.answers.items(), CALLS_PER_TRANSACTION))
            for device_id in delivery.record_answers(batch, timezone.now()):
                del self.answers[device_id]

    def _read_answer(self, call: Call) -> None:
        try:
            more = call.socket.recv(wire.LONGEST_ANSWER)
        except OSError:
            more = b""
        call.received = (call.received or b"") + more
        answer = wire.answer(call.received)
        if answer is not None or not more or len(call.received) > wire.LONGEST_ANSWER:
            if call.received:  # The command has arrived.
                with suppress(OSError):
                    call.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, PLAIN_CLOSE)
            self._close_call(call)
            self.answers[call.device_id] = answer

    def _abort(self, call: Call) -> None:
        self._close_call(call)
        if call.received is None:
            self.failed[call.device_id] = call.due_time, Reason.UNREACHABLE
        else:
            self.answers[call.device_id] = None

    def _close_call(self, call: Call) -> None:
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
    source = settings.QAPU_COMMAND_SOURCE_ADDRESS  # A modem's firewall admits only certain addresses.
    with suppress(OSError):
        if source and (":" in source) == (":" in address):
            opened.bind((source, 0))
        if opened.connect_ex((address, settings.QAPU_DEVICE_PORT)) in (0, errno.EINPROGRESS):
            return opened
    opened.close()
    return None
