"""Scratch databases. Migrating takes long, so the tests' schema is kept as a dump until a migration changes."""

import fcntl
import hashlib
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psycopg
from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from apps.core import partitions
from apps.ingest.models import PacketKey
from apps.ledger.models import Entry
from apps.observer.models import PipelineRun
from apps.telemetry.models import RawPacket, Stream
from qapu_project.launcher import programs, servers
from qapu_project.launcher.supervision import supervised
from tests.support.live import program
from tests.support.packets import NOW

TEMPLATE = "migrated"


def run_client(name, *options, content=None, to=None):
    """Run one of PostgreSQL's programs on Django's database, or on that of the connection `to`. Return its output."""
    info = (to or connection.cursor().connection).info
    target = [f"--host={info.host}", f"--port={info.port}", f"--username={info.user}", f"--dbname={info.dbname}"]
    command = [program(programs.POSTGRES).resolve().with_name(name), *options, *target]
    environment = os.environ | {"PGPASSWORD": info.password}
    return subprocess.run(command, input=content, stdout=subprocess.PIPE, env=environment, check=True).stdout


def restore(dump, to=None):
    run_client("pg_restore", "--no-owner", "--single-transaction", content=dump, to=to)


def restore_into_home(dump, home, programs_home):
    """Make the private database of a home that is not running."""
    with supervised(home, [servers.postgres(home, programs_home)], dict(os.environ)) as supervisor:
        supervisor.wait_for("postgres", lambda: servers.database_is_ready(home))
        with psycopg.connect(home.database_url) as connection:
            restore(dump, connection)


@contextmanager
def using_new(name, template="template1"):
    """Point Django at a new database for a while."""
    usual = connection.settings_dict["NAME"]
    connection.cursor().execute(f'CREATE DATABASE "{name}" TEMPLATE "{template}"')
    _switch_to(name)
    try:
        yield
    finally:
        _switch_to(usual)


def _switch_to(name):
    connection.close()
    connection.settings_dict["NAME"] = name
    ContentType.objects.clear_cache()  # these caches describe the other database
    partitions._known.clear()


def make_template():
    """Have the test database copied from one that is migrated already. Django still adds the reference rows."""
    dump = schema_dump()
    with using_new(TEMPLATE), dump.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # One process migrates, and the others wait for its dump.
        if content := dump.read_bytes():
            fcntl.flock(file, fcntl.LOCK_UN)
            restore(content)
        else:
            executor = MigrationExecutor(connection)
            executor.migrate(executor.loader.graph.leaf_nodes())
            file.write(run_client("pg_dump", "--format=custom"))
        # Nearly every test would make these, and roll them back.
        partitions.ensure([RawPacket, PacketKey, Stream, Entry, PipelineRun], [NOW])
    connection.settings_dict["TEST"]["TEMPLATE"] = TEMPLATE


def schema_dump():
    return settings.PROGRAMS_HOME.folder("test-schemas") / f"{_digest_of_migrations()}.dump"


def _digest_of_migrations():
    digest = hashlib.sha256(str(program(programs.POSTGRES).resolve()).encode())
    for key, migration in sorted(MigrationLoader(None).disk_migrations.items()):
        digest.update(str(key).encode() + Path(sys.modules[migration.__module__].__file__).read_bytes())
    return digest.hexdigest()[:16]
