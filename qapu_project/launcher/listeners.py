"""The addresses that Qapu listens on."""

import http.client
import secrets
import socket
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from qapu_project.launcher.messages import LaunchError

_given_ports: set[int] = set()  # They look free until their processes have started.


@dataclass(frozen=True)
class Listener:
    setting: str
    host: str
    port: int

    @classmethod
    def configured(cls, environment: Mapping[str, str], setting: str, default: str = "") -> "Listener":
        text = environment.get(setting) or default
        with suppress(ValueError):
            parts = urlsplit(f"//{text}")
            if parts.port:
                host = parts.hostname or "localhost"
                return cls(setting, "127.0.0.1" if host == "localhost" else host, parts.port)
        raise LaunchError(f"{setting}={text} is not an address and a port, such as 127.0.0.1:8000.")

    @property
    def local_host(self) -> str:
        """Where this machine itself reaches the listener."""
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)

    @property
    def url(self) -> str:
        host = self.local_host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @property
    def ftp_url(self) -> str:
        return self.url.replace("http", "ftp", 1)

    def check_free(self) -> None:
        deadline = time.monotonic() + 2  # A process that was just killed takes a moment to release its port.
        while problem := self.bind_problem():
            if time.monotonic() > deadline:
                advice = f"set {self.setting} to another address"
                raise LaunchError(f"cannot listen on {self.host}:{self.port} ({problem}); {advice}.")
            time.sleep(0.1)

    def bind_problem(self) -> str | None:
        with socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((self.host, self.port))
            except OSError as error:
                return error.strerror
        return None

    def answers(self, path: str) -> bool:
        connection = http.client.HTTPConnection(self.local_host, self.port, timeout=5)
        with suppress(OSError, http.client.HTTPException), closing(connection):
            connection.request("GET", path)
            return connection.getresponse().status == 200
        return False


def check_command_source(environment: Mapping[str, str]) -> None:
    """Only the machine that runs the sender needs to have this address, so the settings cannot check that."""
    setting = "QAPU_COMMAND_SOURCE_ADDRESS"
    address = environment.get(setting, "").strip()
    try:
        ip_address(address)
    except ValueError:
        return  # It is empty, or the settings will say what is wrong.
    if problem := Listener(setting, address, 0).bind_problem():
        raise LaunchError(f"{setting}={address} cannot be used: it is not an address of this machine ({problem}).")


def free_address() -> str:
    """Pick a port below those that Linux gives to outgoing connections, which could take it before it is used."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        if port in _given_ports:
            continue
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("", port))  # It must be free on every address, as simulated devices use all of 127.x.x.x.
            _given_ports.add(port)
            return f"127.0.0.1:{port}"
