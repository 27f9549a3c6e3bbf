from contextlib import contextmanager

import pytest
from django.core.management import call_command
from django.db import connection

from tests.support import databases
from tests.upgrade.migrating import PREPARATIONS, count_rows
from tests.upgrade.releases import RELEASES


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    return RELEASES[request.param]


def drop(name):
    connection.cursor().execute(f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)')
    connection.close()


@contextmanager
def scratch_database(template="template1"):
    name = f"{connection.settings_dict['NAME']}_released"
    try:
        with databases.using_new(name, template):
            yield
    finally:
        drop(name)


@pytest.fixture
def released_db(release, django_db_modify_db_settings, django_db_blocker):
    """Points Django at a scratch database that holds the release's rows in the release's tables, and gives a cursor.

    The test runs `migrate` itself. It must not also use the `db` or `qapu` fixture.
    """
    with django_db_blocker.unblock(), scratch_database(), connection.cursor() as cursor:
        databases.restore(release.dump())
        yield cursor


@pytest.fixture(scope="session")
def _migrated_once(release, django_db_modify_db_settings, django_db_blocker):
    name = f"qapu_{release.version}_migrated"
    with django_db_blocker.unblock(), databases.using_new(name), connection.cursor() as cursor:
        databases.restore(release.dump())
        results = {prepare: prepare(release, cursor) for prepare in PREPARATIONS}
        results[count_rows] = count_rows(cursor)
        call_command("migrate", verbosity=0)
    yield name, results
    with django_db_blocker.unblock():
        drop(name)


@pytest.fixture
def migrated(_migrated_once, django_db_blocker):
    """Points Django at a copy of the release's database after today's migrations. See `before_migrating`."""
    name, results = _migrated_once
    with django_db_blocker.unblock(), scratch_database(name):
        yield results
