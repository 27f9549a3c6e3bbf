import os
from ipaddress import ip_network

import hypothesis
import pytest
from django.conf import settings as django_settings

from apps.core import partitions, redis_link
from apps.telemetry import dictionary
from qapu_project.home import Home
from qapu_project.launcher import servers
from qapu_project.launcher.supervision import supervised
from tests.support.driver import Qapu
from tests.support.packets import NOW

hypothesis.settings.register_profile(
    "qapu", derandomize=True, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("qapu")


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """Before the test database is made, start the servers that no URL names."""
    home, environment = Home.configured(), dict(os.environ)
    private = servers.private_servers(home, environment, django_settings.PROGRAMS_HOME)
    with supervised(home, private, environment) as supervisor:
        servers.wait_for_servers(supervisor, environment)
        if redis_link.client().dbsize():
            pytest.exit("The tests wipe database 15 of the Redis in REDIS_URL, and it is not empty.", returncode=2)
        yield


@pytest.fixture
def clock(time_machine):
    time_machine.move_to(NOW, tick=False)
    return time_machine


@pytest.fixture
def qapu(db, settings, clock, admin_user, django_capture_on_commit_callbacks):
    """Qapu in this process, on real servers, with a clock that stands still and loopback as a device network."""
    settings.QAPU_DEVICE_NETWORKS = [ip_network("127.0.0.0/8")]
    dictionary._load_once.cache_clear()
    yield Qapu(admin_user, clock, django_capture_on_commit_callbacks)
    redis_link.client().flushdb()
    partitions._known.clear()  # they are rolled back with the test


@pytest.fixture
def device(qapu):
    return qapu.add_device()
