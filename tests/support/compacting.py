"""Compacts within a test's transaction. Returning the space needs a vacuum, which only the live tests can run."""

from django.utils import timezone

from apps.blocks import columns
from apps.blocks.content import Content, Listed
from apps.blocks.models import Block
from apps.core import sql
from apps.ops import block_forms, compaction


def compact(choose=lambda: True):
    """Move all that is due, or only the blocks for which `choose` says so, as a run that is killed would."""
    for source in compaction.sources(timezone.now()):
        for chunk in list(compaction.chunks(source)):
            if choose():
                assert compaction.move(source, chunk) == chunk.rows


def in_table(model):
    return sql.fetch(f"SELECT count(*) FROM {model._meta.db_table}")[0][0]


def all_rows(model, without=()):
    """A table's rows, wherever they are, as text that shows every bit."""
    table = model._meta.db_table
    kinds = columns.of_table(table)
    rows = sql.fetch(f"SELECT {columns.select_list(kinds)} FROM {table}")
    for block in Block.objects.filter(table_name=table).values_list(*Listed._fields):
        rows += block_forms.for_table(model, kinds, Content(model, Listed(*block)).rows(list(kinds)))
    return sorted(repr([value for name, value in zip(kinds, row, strict=True) if name not in without]) for row in rows)
