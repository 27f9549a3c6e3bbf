import os
import select
from typing import Any

import psycopg
from django.db.backends.postgresql import base, schema
from django.db.models import Model

from apps.core.partitions import partition_key
from apps.core.postgres.arrays import QuickListDumper

psycopg.adapters.register_dumper(list, QuickListDumper)


class SchemaEditor(schema.DatabaseSchemaEditor):
    def table_sql(self, model: type[Model]) -> tuple[str, list[object]]:
        statement, parameters = super().table_sql(model)
        if key := partition_key(model):
            column = self.quote_name(str(key.column))
            if model._meta.pk.column:
                # PostgreSQL wants the partition key in the primary key. Django goes on using `id` alone.
                primary_key = f"PRIMARY KEY ({self.quote_name(model._meta.pk.column)}, {column})"
                statement = f"{statement.replace(' PRIMARY KEY', '').removesuffix(')')}, {primary_key})"
            statement += f" PARTITION BY RANGE ({column})"
        return statement, parameters


class DatabaseWrapper(base.DatabaseWrapper):
    SchemaEditorClass = SchemaEditor

    def get_connection_params(self) -> dict[str, Any]:
        """Name the process, so that pg_stat_activity shows whose connection this is."""
        return {"application_name": f"qapu {os.getpid()}", **super().get_connection_params()}

    def get_new_connection(self, conn_params: dict[str, Any]) -> psycopg.Connection:
        """Make the web server's pool fail at once while PostgreSQL is down, and recover at once after a restart.

        Left alone, it finds its dead connections one at a time, with growing pauses, and then only times out.
        """
        if not self.pool:
            return super().get_new_connection(conn_params)
        if self.pool.get_stats()["pool_size"]:
            connection = super().get_new_connection(conn_params)
            if not _has_unread_input(connection):
                return connection
            self.pool.drain()
            self.pool.putconn(connection)
        psycopg.connect(**conn_params).close()  # If the pool cannot connect, this raises the reason.
        return super().get_new_connection(conn_params)

    def is_usable(self) -> bool:
        if self.connection is None or self.connection.closed:
            return False
        if self.errors_occurred or _has_unread_input(self.connection):
            return super().is_usable()
        return True


def _has_unread_input(connection: psycopg.Connection) -> bool:
    """A server that has gone leaves a message or an error on the socket, so a silent one needs no round trip."""
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(0))
