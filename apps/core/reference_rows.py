"""Rows that every installation needs, added after each `migrate`."""

from collections.abc import Callable

from django.apps import AppConfig
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate
from django.utils.module_loading import import_string


def add_after_migrate(app: AppConfig) -> None:
    """Have `add()` in the app's `reference.py` called. It must leave rows that exist as they are."""

    def add(**_: object) -> None:
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):  # else today's models may not fit
            adder: Callable[[], None] = import_string(f"{app.name}.reference.add")
            with transaction.atomic():
                adder()

    post_migrate.connect(add, sender=app, weak=False)
