import gc
import os
import socket
from contextlib import closing
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import hypothesis
import pytest
from asgiref.sync import sync_to_async
from django.conf import settings as django_settings
from django.utils import translation
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from apps.core import partitions, redis_link
from apps.telemetry import dictionary
from apps.web.threads import ThreadGroup
from qapu_project.home import Home
from qapu_project.launcher import servers
from qapu_project.launcher.listeners import free_address
from qapu_project.launcher.supervision import supervised
from tests.support import databases, lock_order
from tests.support.driver import Qapu
from tests.support.field import Field
from tests.support.packets import NOW
from tests.support.parties import Mailbox, Web
from tests.support.providers import Netgsm

REDIS_PORT = (urlsplit(django_settings.REDIS_URL).port or 6379) if os.environ.get("REDIS_URL") else None

hypothesis.settings.register_profile(
    "qapu", derandomize=True, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("qapu")
gc.set_threshold(50_000)  # With the default of 700, the collector takes a sixth of the tests' time.


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_blocker):
    """Before the test database is made, start the servers that no URL names."""
    home, environment = Home.configured(), dict(os.environ)
    private = servers.private_servers(home, environment, django_settings.PROGRAMS_HOME)
    with supervised(home, private, environment) as supervisor:
        servers.wait_for_servers(supervisor, environment)
        if redis_link.client().dbsize():
            pytest.exit("The tests wipe database 15 of the Redis in REDIS_URL, and it is not empty.", returncode=2)
        if not os.environ.get("DATABASE_URL"):
            with django_db_blocker.unblock():
                databases.make_template()
        yield


@pytest.fixture(autouse=True)
def _stay_on_this_machine(monkeypatch):
    """Qapu calls addresses that it finds in its data. In a test, a call to any but loopback fails before it is made."""

    def guarded(real):
        def connect(self, address):
            if self.family != socket.AF_UNIX and not ip_address(address[0]).is_loopback and address[1] != REDIS_PORT:
                pytest.fail(f"A test tried to connect to {address}.")
            return real(self, address)

        return connect

    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, guarded(getattr(socket.socket, name)))


@pytest.fixture(autouse=True)
def _draw_the_same_examples(monkeypatch):
    """Hypothesis mixes in the constants of Qapu's imported modules, and those depend on the tests that ran before."""
    if "FUZZ_EXAMPLES" not in os.environ:
        monkeypatch.setattr(providers, "_get_local_constants", Constants)


@pytest.fixture(autouse=True)
def _forget_the_language():
    """LocaleMiddleware leaves a request's language active, and the test client runs it in the test's own thread."""
    yield
    translation.deactivate()


@pytest.fixture(autouse=True)
def lock_violations(monkeypatch):
    """Every test also checks that each transaction takes its locks in the stated order."""
    violations = lock_order.watch(monkeypatch)
    yield violations
    assert not violations


@pytest.fixture(autouse=True)
def _serve_in_this_thread(monkeypatch):
    """The web server's threads have connections of their own, which would not see the test's transaction."""
    monkeypatch.setattr(ThreadGroup, "run", lambda _group, function, *args: sync_to_async(function)(*args))


@pytest.fixture
def clock(time_machine):
    time_machine.move_to(NOW, tick=False)
    return time_machine


@pytest.fixture
def qapu(db, settings, clock, admin_user, django_capture_on_commit_callbacks):
    """Qapu in this process, on real servers, with a clock that stands still and loopback as a device network."""
    settings.QAPU_DEVICE_NETWORKS = [ip_network("127.0.0.0/8")]
    settings.QAPU_LANGUAGE, settings.QAPU_GATHER_SECONDS = "en", 0
    admin_user.language = "en"
    admin_user.save(update_fields=["language"])
    dictionary._load_once.cache_clear()
    yield Qapu(admin_user, clock, django_capture_on_commit_callbacks)
    redis_link.client().flushdb()
    partitions._known.clear()  # they are rolled back with the test


@pytest.fixture
def device(qapu):
    return qapu.add_device()


@pytest.fixture
def field_class():
    return Field


@pytest.fixture
def field(qapu, settings, field_class):
    """Pumps that listen on loopback addresses, and the sender that calls them."""
    settings.QAPU_DEVICE_PORT = int(free_address().rpartition(":")[2])
    with closing(field_class(qapu, settings.QAPU_DEVICE_PORT)) as opened:
        yield opened


@pytest.fixture
def pump(field):
    """A running pump with an owner. It has just reported."""
    return field.add_pump()


@pytest.fixture
def mailbox(settings):
    with Mailbox() as opened:
        settings.QAPU_SMTP_URL = opened.url
        yield opened


@pytest.fixture
def web(settings):
    """A web server that records what it is sent."""
    settings.QAPU_OUTBOUND_NETWORKS = [ip_network("127.0.0.1/32")]
    with Web() as opened:
        yield opened


@pytest.fixture
def netgsm(settings):
    """The SMS provider. Its `texts` are the numbers and texts that it has accepted."""
    settings.QAPU_OUTBOUND_NETWORKS = [ip_network("127.0.0.1/32")]
    with Netgsm() as opened:
        settings.QAPU_SMS_URL = opened.setting
        yield opened


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked slow")


def named_paths(config):
    """The files and folders on the command line, without the test names that may follow them."""
    return {(config.invocation_params.dir / argument.partition("::")[0]).resolve() for argument in config.args}


def pytest_xdist_auto_num_workers(config):
    """Four even on two cores, since much of the time goes in waiting for real workers. Zero means this process."""
    if os.environ.get("REDIS_URL"):  # the tests have only one database of it
        return 0
    paths = named_paths(config)
    if any(path.is_dir() for path in paths):
        return 4
    return min(len(paths), 4) if len(paths) > 1 else 0


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share a live Qapu, or a migrated release, stay in one process."""
    is_quick = not config.getoption("--all")
    if is_quick:
        deselect_slow_tests(config, items)
    for item in items:
        shared = [name for name in ("live", "migrated") if name in item.fixturenames]
        item.add_marker(pytest.mark.xdist_group(shared[0] if shared else item.path.stem))
    yield
    # pytest-django has put the tests with real processes last, which leaves the cores to the long fault runs. The
    # quick ones mostly wait, so they can run beside the others.
    if is_quick:
        items.sort(key=lambda item: item.path.parent.name not in ("launcher", "live"))


def pytest_collection_finish():
    """All that has been imported stays to the end, so the collector need not visit it again."""
    gc.freeze()


def is_slow(item):
    """Migrating a released home takes most of a minute."""
    return item.get_closest_marker("slow") or {"migrated", "upgraded"} & set(item.fixturenames)


def deselect_slow_tests(config, items):
    named = named_paths(config)
    slow = [item for item in items if is_slow(item) and item.path.resolve() not in named]
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if item not in slow]
