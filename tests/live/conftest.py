"""One whole Qapu for the tests of this folder, with a mail server, an SMS provider and an MQTT broker."""

import os
import subprocess

import pytest
from django.conf import settings as django_settings

from apps.devices import serials
from qapu_project.launcher import broker, stack
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.listeners import free_address
from tests.support import databases
from tests.support.live import LIVE_SETTINGS, Live, environment
from tests.support.parties import Mailbox
from tests.support.providers import Netgsm

MQTT_DEVICES = [serials.from_number(2**30 + number) for number in range(10)]


@pytest.fixture(scope="package")
def live(django_db_modify_db_settings):
    """That fixture makes the schema's dump, unless the tests run on your own PostgreSQL. It spares the migrations."""
    with Mailbox() as mailbox, Netgsm() as netgsm, scratch_home() as home:
        if not os.environ.get("DATABASE_URL"):
            databases.restore_into_home(databases.schema_dump().read_bytes(), home, django_settings.PROGRAMS_HOME)
        address = free_address()
        settings = environment(
            DJANGO_SETTINGS_MODULE=LIVE_SETTINGS,
            QAPU_DEVICE_NETWORKS="127.0.0.1/32,127.6.0.0/16",
            QAPU_DEVICE_BIND=free_address(),
            QAPU_DEVICE_PORT=free_address().rpartition(":")[2],
            QAPU_TRUSTED_PROXIES="127.0.0.9",
            QAPU_OUTBOUND_NETWORKS="127.0.0.1/32",
            QAPU_SMTP_URL=mailbox.url,
            QAPU_SMS_URL=netgsm.setting,
            QAPU_GATHER_SECONDS="0",
            QAPU_MQTT_URL=f"mqtt://qapu:ingest@{address}",
        )
        passwords = {"qapu": "ingest"} | dict.fromkeys(MQTT_DEVICES, "device")
        log = home.folder("logs") / "broker"
        port = address.partition(":")[2]
        command = broker.mosquitto(home.folder("run"), port, passwords, django_settings.PROGRAMS_HOME).command
        with log.open("w") as output, subprocess.Popen(command, stderr=output) as mosquitto:
            try:
                with stack.running(home, settings, programs_home=django_settings.PROGRAMS_HOME) as running:
                    qapu = Live(running.web.url, home)
                    qapu.stack = running
                    qapu.mailbox = mailbox
                    qapu.netgsm = netgsm
                    qapu.broker_port = int(port)
                    qapu.broker_log = log
                    yield qapu
            finally:
                mosquitto.terminate()
