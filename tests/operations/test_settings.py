import os
import subprocess
import sys
from types import SimpleNamespace

import kombu
import pytest
from celery.worker.control import Panel
from django.conf import settings
from kombu.transport.redis import Channel

from qapu_project import celery_app
from qapu_project.environment import broker
from qapu_project.home import ROOT


@pytest.mark.parametrize(
    ("url", "wanted"),
    [
        ("redis://[::1]:7000?db=3&protocol=2", {"host": "::1", "port": 7000, "db": 3}),
        ("redis://me:p%2Fw@127.0.0.1/2", {"username": "me", "password": "p/w", "db": 2}),
        ("unix:///run/redis?password=pw&db=2", {"path": "/run/redis", "password": "pw", "db": 2}),
        ("rediss://127.0.0.1?ssl_ca_certs=/ca.pem", {"ssl_cert_reqs": "required", "ssl_ca_certs": "/ca.pem"}),
    ],
)
def test_celery_reaches_the_very_redis_that_the_url_names(url, wanted):
    address, tls = broker(url)
    channel = Channel.__new__(Channel)  # one that does not connect
    channel.connection = kombu.Connection(address, ssl=tls).transport
    assert wanted.items() <= channel._connparams().items()


def test_the_configuration_that_flower_shows_holds_no_other_settings():
    shown = Panel.data["conf"](SimpleNamespace(app=celery_app))
    assert shown["task_time_limit"] == 120
    assert [name for name in shown if "QAPU" in name or "REDIS" in name] == []


def test_options_in_the_database_url_add_to_qapus_own(tmp_path):
    url = "postgres://qapu@127.0.0.1/qapu?options=-csearch_path%3Dfarm"
    code = "from qapu_project.settings import DATABASES; print(DATABASES['default']['OPTIONS']['options'])"
    environment = os.environ | {"DATABASE_URL": url, "QAPU_HOME": str(tmp_path)}
    options = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT, text=True)
    assert "lock_timeout=60s" in options
    assert options.split()[-1] == "-csearch_path=farm"


def test_beat_pings_each_minute_archives_daily_and_purges_monthly():
    ping, archive, purge = (
        settings.CELERY_BEAT_SCHEDULE[name]["schedule"] for name in ("apps.heartbeat.tasks.ping", "archive", "purge")
    )
    assert ping == 60
    assert len(archive.hour) == 1
    assert len(archive.day_of_month) == 31
    assert purge.day_of_month == {1}
