"""Writes a person's own data as a zip of JSON files."""

from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from apps.accounts.models import User
from apps.privacy import inventory

IN_MEMORY_BYTES = 4 * 1024 * 1024
encode = msgspec.json.Encoder(enc_hook=str, decimal_format="string").encode


def write_zip(user: User) -> IO[bytes]:
    """Return an open file, which the caller closes."""
    file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, rows in inventory.rows_of(user).items():
            with archive.open(f"{name}.json", "w") as member:
                _write_list(member, rows.iterator())
    file.seek(0)
    return file


def _write_list(member: IO[bytes], rows: Iterable[object]) -> None:
    """One row a line, so that a long list is never in memory as a whole."""
    member.write(b"[")
    for position, row in enumerate(rows):
        member.write((b",\n" if position else b"\n") + encode(row))
    member.write(b"\n]\n")
