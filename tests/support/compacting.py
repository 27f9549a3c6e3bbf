"""Compacts within a test's transaction. Returning the space needs a vacuum, which only the live tests can run."""

from django.utils import timezone

from apps.blocks import columns
from apps.blocks.reading import Blocks
from apps.blocks.times import END, EPOCH
from apps.core import sql
from apps.ops import compaction
from apps.telemetry import packing
from apps.telemetry.models import RawPacket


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
    kinds = {name: kind for name, kind in columns.of_table(table).items() if name not in without}
    rows = sql.fetch(f"SELECT {columns.select_list(kinds)} FROM {table}")
    if model is RawPacket:
        rows = columns.convert(rows, kinds, "body", packing.unpack)
    spans = [(device_id, EPOCH, END) for (device_id,) in sql.fetch("SELECT DISTINCT device_id FROM blocks")]
    rows += (row for own in Blocks.find([model], spans).rows(model, spans, list(kinds)) for row in own)
    return sorted(map(repr, rows))
