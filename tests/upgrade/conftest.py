import pytest
from django.db import connection

from tests.support import databases
from tests.upgrade.releases import RELEASES


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return RELEASES[request.param]


@pytest.fixture
def released_db(release, django_db_modify_db_settings, django_db_blocker):
    """Points Django at a scratch database that holds the release's rows in the release's tables, and gives a cursor.

    A test changes rows by SQL, runs `call_command("migrate")`, and can then use today's models. It must not also use
    the `db` or `qapu` fixture.
    """
    scratch = f"{connection.settings_dict['NAME']}_released"
    with django_db_blocker.unblock():
        try:
            with databases.using_new(scratch), connection.cursor() as cursor:
                databases.restore(release.dump())
                yield cursor
        finally:
            connection.cursor().execute(f'DROP DATABASE "{scratch}" WITH (FORCE)')
            connection.close()
