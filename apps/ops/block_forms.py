"""Two tables have another form in a block than in their rows. Either form gives the other back."""

from django.db.models import Model

from apps.blocks import columns
from apps.blocks.columns import Columns
from apps.core import sql
from apps.ledger import implied_hashes
from apps.ledger.models import Entry
from apps.telemetry import packing
from apps.telemetry.models import RawPacket


def for_block(model: type[Model], kinds: Columns, rows: list[sql.Row]) -> list[sql.Row]:
    if model is RawPacket:  # Many packets together compress far better than each does alone.
        return columns.convert(rows, kinds, "body", packing.unpack)
    return implied_hashes.leave_out(list(kinds), rows) if model is Entry else rows


def for_table(model: type[Model], kinds: Columns, rows: list[sql.Row]) -> list[sql.Row]:
    if model is RawPacket:
        return columns.convert(rows, kinds, "body", packing.pack)
    return implied_hashes.fill_in(list(kinds), rows) if model is Entry else rows
