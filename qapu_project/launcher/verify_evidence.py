"""`qapu verify_evidence`: checks an evidence file with no server, database or home."""

import argparse
import sys
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from apps.ledger import evidence_file, hashing, keys
from qapu_project.home import Home
from qapu_project.launcher.messages import LaunchError


def main(options: list[str]) -> None:
    parser = argparse.ArgumentParser("qapu verify_evidence", description="Check a signed voltage evidence file.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--key", type=Path, help="the operator's public key, as PEM (default: this home's own keys)")
    given = parser.parse_args(options)
    try:
        evidence, key = evidence_file.read(_content(given.file), _trusted(given.key))
    except evidence_file.Invalid as invalid:
        sys.exit(f"NOT VALID. {invalid}")
    _describe(evidence, key)


def _content(file: Path) -> bytes:
    try:
        if file.stat().st_size > evidence_file.MAX_BYTES:
            raise LaunchError(f"{file} is over 256 MiB, which no evidence file is.")
        return file.read_bytes()
    except OSError as error:
        raise LaunchError(f"cannot read {file}: {error.strerror}.") from None


def _trusted(file: Path | None) -> keys.PublicKeys:
    try:
        found = (
            keys.read_public(_content(file))
            if file
            else keys.in_folder(Home.configured().path / "secrets/ledger").trusted
        )
    except ValueError:
        found = {}
    if not found:
        raise LaunchError(
            f"{file} holds no Ed25519 public key." if file else "give the operator's public key with --key."
        )
    return found


def _describe(evidence: evidence_file.Evidence, key: str) -> None:
    header, findings = evidence.header, evidence.findings()

    def local(time: datetime) -> str:
        return f"{time.astimezone(ZoneInfo(header.time_zone)):%Y-%m-%d %H:%M:%S}"

    print(f"VALID. Signed with the key {key}, and true to its ledger.")
    print(f"Device       {header.device_id}, nominal {header.nominal_v:g} V")
    print(f"Period       {local(header.start)} to {local(header.end)} ({header.time_zone})")
    print(f"Readings     {len(evidence.readings)}, covering {findings.coverage_pct:g}% of the period")
    print(
        f"Of those     {len(evidence.corrected)} corrected later, {evidence.count(hashing.IMPORTED)} imported from a"
        f" file, {evidence.count(hashing.FLAGGED)} timed by their receipt"
    )
    print(f"Ledger hash  {header.last_hash}")
    for week in findings.weeks:
        print(
            f"Week of {week.start}, phase {week.phase}: {'within' if week.complies else 'OUTSIDE'} EN 50160's limits;"
            f" {week.min:g} to {week.max:g} V, {week.within_pct:g}% of {week.readings} readings within 10%"
        )
    for each in findings.excursions:
        print(
            f"Excursion, phase {each.phase}: {each.kind}, {each.extreme:g} V, {local(each.start)} to {local(each.last)}"
        )
    print("The readings are samples, and not a class A instrument's 10-minute means.")
