"""Rows that every installation needs, added after each `migrate`."""

from importlib import import_module

from django.apps import AppConfig
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils.module_loading import module_has_submodule


def add(sender: AppConfig, **_: object) -> None:
    """Call `add()` in the app's `reference.py`, if it has one. That must leave existing rows as they are."""
    if not module_has_submodule(sender.module, "reference"):
        return
    executor = MigrationExecutor(connection)
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):  # or else today's models may not fit
        with transaction.atomic():
            import_module(f"{sender.name}.reference").add()
