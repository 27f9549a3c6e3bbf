"""Pumps, people and a gate, for making two transactions of a live Qapu meet in a chosen order."""

import itertools
import json
import secrets
import selectors
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from html.parser import HTMLParser
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, HTTPRedirectHandler, ProxyHandler, build_opener

from knox.crypto import hash_token
from knox.settings import CONSTANTS

from tests.support.field import NAMES, RUNS
from tests.support.live import PASSWORD, ago, request, wait_for
from tests.support.packets import new_id, packet
from tests.support.traps import GATE, WAIT_AT_GATE, trap

numbers = itertools.count(1)

# A copy of the admin's row, without its powers. Hashing a password for each person would take most of the tests' time.
ADD_PERSON = """
    WITH person AS (
        INSERT INTO users SELECT (jsonb_populate_record(admin, jsonb_build_object(
            'id', nextval(pg_get_serial_sequence('users', 'id')), 'username', %s::text, 'email', '',
            'is_staff', false, 'is_superuser', false
        ))).* FROM users admin WHERE username = 'admin' RETURNING id
    )
    INSERT INTO knox_authtoken (digest, token_key, user_id, created) SELECT %s, %s, id, now() FROM person
    RETURNING user_id
"""
WAITING_FOR = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND pg_blocking_pids(pid) && %s::int[]"


class Person:
    def __init__(self, url, headers, user_id=None):
        self.url, self.headers, self.id = url, headers, user_id

    def ask(self, method, path, body=None):
        return request(self.url + path, method, body and json.dumps(body), self.headers)

    def do(self, method, path, body=None):
        status, reply = self.ask(method, path, body)
        assert status < 300, reply
        return reply


class FormFields(HTMLParser):
    """What a browser would send for a page's inputs and lists, as they are filled in."""

    def __init__(self, page):
        super().__init__()
        self.values, self.select = {}, None
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "select":
            self.select = attrs.get("name")
        elif tag == "option" and "selected" in attrs:
            self.values[self.select] = attrs["value"]
        elif tag == "input" and "name" in attrs and (attrs.get("type") != "checkbox" or "checked" in attrs):
            self.values[attrs["name"]] = attrs.get("value") or ("on" if "checked" in attrs else "")


class NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *args):
        return None


class AdminSite:
    def __init__(self, url):
        self.url, self.cookies = url, CookieJar()
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self.cookies), NoRedirects)
        status, _ = self.submit(
            "/admin/login/", self.form("/admin/login/") | {"username": "admin", "password": PASSWORD}
        )
        assert status == 302

    def form(self, path):
        with self.opener.open(self.url + path, timeout=60) as page:
            return FormFields(page.read().decode()).values

    def submit(self, path, values):
        """A form that was saved is answered with a 302."""
        (token,) = [cookie.value for cookie in self.cookies if "csrf" in cookie.name]
        values = values | {"csrfmiddlewaretoken": token}
        try:
            response = self.opener.open(self.url + path, urlencode(values).encode(), timeout=60)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()


class Modem:
    """A device on a loopback address of its own. It refuses calls until `listen` is called."""

    def __init__(self, harness):
        number = next(numbers)
        self.harness, self.id, self.address = harness, new_id(), f"127.6.{100 + number // 250}.{1 + number % 250}"
        self.path, self.received = f"/v1/devices/{self.id}", []
        self.is_listening, self.is_slow, self.unanswered = False, False, []
        harness.staff.do("POST", "/v1/devices", {"device_id": self.id, "rest_sec": 0})

    def listen(self):
        if not self.is_listening:
            self.is_listening = True
            server = socket.create_server((self.address, self.harness.port))
            self.harness.selector.register(server, selectors.EVENT_READ, self._accept)

    def _accept(self, server):
        self.harness.selector.register(server.accept()[0], selectors.EVENT_READ, self._read)

    def _read(self, call):
        self.harness.selector.unregister(call)
        self.unanswered.append(call)
        if content := call.recv(512):
            self.received.append(NAMES[json.loads(content.partition(b"\r\n\r\n")[2])["Request"]["Event"]])
        if not self.is_slow:
            self.answer()

    def answer(self):
        self.is_slow = False
        while self.unanswered:
            with self.unanswered.pop() as call, suppress(OSError):
                call.sendall(b'HTTP/1.1 200 OK\r\n\r\n{"Response":200}')

    def report(self, status=RUNS, amps=50):
        body = packet(self.id, ago(0), STATUS=status, IRMS=[amps] * 3, PCB_T=next(numbers) / 1000)
        return request(f"{self.harness.live.url}/", "POST", body, source=self.address)


class Harness:
    """What the races share. A transaction that logs an event in `gate_events` waits there, holding all its locks."""

    def __init__(self, live, connection):
        self.live, self.connection = live, connection
        self.staff, self.admin_site = Person(live.url, live.login), AdminSite(live.url)
        self.port, self.selector = int(live.stack.environment["QAPU_DEVICE_PORT"]), selectors.DefaultSelector()
        self.is_open = True

    def sql(self, query, *parameters):
        cursor = self.connection.execute(query, parameters or None)
        return cursor.fetchall() if cursor.description is not None else None

    def add_person(self):
        token = secrets.token_hex(32)
        ((user_id,),) = self.sql(
            ADD_PERSON, f"racer{next(numbers)}", hash_token(token), token[: CONSTANTS.TOKEN_KEY_LENGTH]
        )
        return Person(self.live.url, {"Authorization": f"Bearer {token}"}, user_id)

    def serve_modems(self):
        while self.is_open:
            for key, _ in self.selector.select(0.05):
                key.data(key.fileobj)
        for key in list(self.selector.get_map().values()):
            key.fileobj.close()

    def race(self, first, event, second, *, is_over=lambda: True):
        """Hold `first` where it logs an event like `event`, until `second` waits for it or is over."""
        with ThreadPoolExecutor(2) as pool:
            self.sql("SELECT pg_advisory_lock(%s)", GATE)
            try:
                self.sql("INSERT INTO gate_events VALUES (%s)", json.dumps(event))
                one = pool.submit(first)
                held = wait_for(lambda: self._waiting_for([self.connection.info.backend_pid]), 30, 0.005)
                self.sql("DELETE FROM gate_events")
                other = pool.submit(second)
                wait_for(lambda: self._waiting_for(held) or (other.done() and is_over()), 30, 0.005)
            finally:
                self.sql("DELETE FROM gate_events")
                self.sql("SELECT pg_advisory_unlock(%s)", GATE)
            return one.result(), other.result()

    def _waiting_for(self, pids):
        return [pid for (pid,) in self.sql(WAITING_FOR, pids)]

    def settle(self):
        """Wait until every packet has been through the rules, and every alarm through its steps."""
        query = """
            SELECT FROM pipeline_checkpoints
            UNION ALL SELECT FROM outbox WHERE service IN ('action', 'command') AND due_time <= now() LIMIT 1
        """
        wait_for(lambda: not self.sql(query), 60, 0.02)


@contextmanager
def open_harness(live):
    is_gate_event = "EXISTS (SELECT FROM gate_events WHERE NEW.envelope @> pattern)"
    with live.connect() as connection:
        harness = Harness(live, connection)
        harness.sql("CREATE TABLE gate_events (pattern jsonb)")
        thread = threading.Thread(target=harness.serve_modems)
        thread.start()
        try:
            with trap(harness.sql, "event_log", is_gate_event, WAIT_AT_GATE):
                yield harness
        finally:
            harness.is_open = False
            thread.join()
            harness.sql("DROP TABLE gate_events")
