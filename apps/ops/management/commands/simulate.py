import asyncio
import errno
import socket
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection
from django.utils import timezone

from apps.devices import tokens
from apps.ops.simulator import demo, firmware, fleet, physics
from apps.ops.simulator.fleet import Episode
from apps.ops.simulator.player import Player

MAX_DEVICES = 5000


class Command(BaseCommand):
    help = "Play PowerStats and WeatherStats against the running Qapu, each from its own 127.77.x.x address."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.formatter_class = RawDescriptionHelpFormatter
        parser.epilog = "faults:\n" + "\n".join(f"  {name:15}{text}" for name, text in physics.FAULTS.items())
        parser.add_argument("--pumps", type=int, default=3)
        parser.add_argument("--stations", type=int, default=1, help="weather stations (default: 1)")
        parser.add_argument("--interval", type=float, default=20, help="seconds between a running pump's packets")
        parser.add_argument("--seconds", type=float, default=600, help="how long to play (default 600)")
        parser.add_argument(
            "--fault",
            type=Episode.parse,
            action="append",
            default=[],
            metavar="NAME[:DEVICE][@FROM[-TO]]",
            help="such as over_voltage:1@30-90, for the first device from second 30 to 90",
        )
        parser.add_argument("--image", metavar="VERSION", help="print a firmware image that they can run, and stop")
        parser.add_argument("--demo", action="store_true", help="play the fleet of `qapu up --demo`, until stopped")

    def handle(
        self, *, pumps: int, stations: int, interval: float, seconds: float, fault: list[Episode], **options: object
    ) -> None:
        if options["image"]:
            self.stdout.write(firmware.image(str(options["image"])).decode(), ending="")
            return
        if min(pumps, stations) < 0 or not 1 <= pumps + stations <= MAX_DEVICES:
            raise CommandError(f"Ask for 1 to {MAX_DEVICES} devices.")
        if not (interval >= 1 and 0 < seconds <= 86400):
            raise CommandError("--interval is at least 1, and --seconds at most a day.")
        models = demo.models() if options["demo"] else fleet.models(pumps, stations)
        episodes = [] if options["demo"] else fault
        if any(episode.device is not None and not 1 <= episode.device <= len(models) for episode in episodes):
            raise CommandError(f"A fault's device is a number from 1 to {len(models)}.")

        qapu = _loopback_address(settings.QAPU_INGEST_URL)
        port = int(settings.QAPU_PORT_CALLED)
        if isinstance(models[0], physics.Pump):
            _check_port(fleet.address_of(models[0]), port)
        ftp_address = _loopback_address(settings.QAPU_FTP_URL)
        ftp = firmware.Server(*ftp_address, settings.QAPU_FTP_USER, settings.QAPU_FTP_PASSWORD)
        players = []
        for model, device in zip(models, fleet.register(models), strict=True):
            address = fleet.address_of(model)
            token = tokens.issue(device, by="simulator")
            players.append(Player(model, address, token, device.zone, qapu, port, interval, self.log, ftp))
        others = demo.run_others(players, port, self.log) if options["demo"] else []
        connection.close()
        self.log(f"Playing {len(players)} devices: {', '.join(model.device_id for model in models[:6])}")
        asyncio.run(fleet.play(players, episodes, None if options["demo"] else seconds, *others))

    def log(self, text: str) -> None:
        self.stdout.write(f"{timezone.localtime():%H:%M:%S} {text}")
        self.stdout.flush()


def _loopback_address(text: str) -> tuple[str, int]:
    url = urlsplit(text)
    host = "127.0.0.1" if url.hostname in ("localhost", "0.0.0.0") else str(url.hostname)
    if not host.startswith("127.") or not ip_address(host).is_loopback:
        raise CommandError("Simulated devices stay on this machine; let Qapu listen on 127.0.0.1.")
    return host, url.port or 80


def _check_port(address: str, port: int) -> None:
    try:
        socket.create_server((address, port)).close()
    except OSError as error:
        advice = "start `qapu up` with another, such as QAPU_DEVICE_PORT=8080"
        if error.errno == errno.EADDRINUSE:
            advice = "is another simulator running? If not, start `qapu up` with another QAPU_DEVICE_PORT"
        raise CommandError(f"A pump cannot listen on port {port} ({error.strerror}); {advice}.") from None
