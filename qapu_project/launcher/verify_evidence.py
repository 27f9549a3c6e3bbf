"""`qapu verify_evidence`: checks an evidence file with no server, database or home."""

import argparse
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from apps.ledger import evidence_file, hashing, keys
from apps.ledger.wording import Wording
from qapu_project.home import Home
from qapu_project.launcher.messages import LaunchError


def main(options: list[str]) -> None:
    parser = argparse.ArgumentParser("qapu verify_evidence", description="Check a signed voltage evidence file.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--key", type=Path, help="the operator's public key, as PEM (default: this home's own keys)")
    arguments = parser.parse_args(options)
    content = _content(arguments.file)
    try:
        evidence, key = evidence_file.read(content, _trusted_keys(arguments.key))
    except evidence_file.Invalid as invalid:
        sys.exit(f"NOT VALID. {invalid}")
    _describe(evidence, key, evidence_file.checksum(content))


def _content(file: Path) -> bytes:
    try:
        if file.stat().st_size > evidence_file.MAX_BYTES:
            raise LaunchError(f"{file} is over 256 MiB, which no evidence file is.")
        return file.read_bytes()
    except OSError as error:
        raise LaunchError(f"cannot read {file}: {error.strerror}.") from None


def _trusted_keys(file: Path | None) -> keys.PublicKeys:
    with suppress(ValueError):
        if file:
            found = keys.read_public(_content(file))
        else:
            found = keys.in_folder(Home.configured().path / "secrets/ledger").trusted
        if found:
            return found
    raise LaunchError(f"{file} holds no Ed25519 public key." if file else "give the operator's public key with --key.")


def _describe(evidence: evidence_file.Evidence, key: str, checksum: str) -> None:
    header = evidence.header
    findings = evidence.findings()
    words = Wording()

    def local(start: datetime, end: datetime) -> str:
        times = dict.fromkeys(time.astimezone(ZoneInfo(header.time_zone)) for time in (start, end))
        return " to ".join(f"{time:%Y-%m-%d %H:%M:%S}" for time in times)

    print(f"VALID. Signed with the key {key}, and true to its ledger.")
    print(words.finding(findings))
    print(f"Device       {header.device_id}, nominal {header.nominal_v:g} V")
    print(f"Period       {local(header.start, header.end)} ({header.time_zone})")
    for place in header.places or ():  # People typed these, so they are quoted and cannot pass for our own lines.
        owner = repr(place.owner) if place.owner else "not recorded"
        site = f" at the site {place.site!r}" if place.site else ""
        print(f"Owner        {owner}{site}, {local(place.start, place.end)}")
        for plate in place.equipment:
            print(f"Equipment    {plate.type} {plate.name!r} {plate.values}")
    if header.broken_phases:
        print(f"Caution      The device's input is marked as broken for phase {', '.join(header.broken_phases)}.")
    print(f"Readings     {len(evidence.readings)}, covering {findings.coverage_pct:g}% of the period")
    print(
        f"Of those     {len(evidence.corrected)} corrected later, {evidence.count(hashing.IMPORTED)} imported from a"
        f" file, {evidence.count(hashing.FLAGGED)} timed by their receipt"
    )
    print(f"File SHA-256 {checksum}")
    print(f"Ledger hash  {header.last_hash}")
    for week in findings.weeks:
        line = f"Week of {week.start}, phase {week.phase}: {words.verdict(week)}; {week.judged_pct:g}% of it judged"
        if week.judged:
            line += f", {week.within_pct:g}% of that time within 10%, {week.min:g} to {week.max:g} V"
        print(line)
    for excursion in findings.excursions:
        print(
            f"{words.kind(excursion)}, phase {', '.join(excursion.phases)}: {words.volts(excursion.extreme)},"
            f" {local(excursion.start, excursion.end)} ({words.length(excursion)})"
        )
    print("The readings are samples, and not a class A instrument's 10-minute means.")
    if header.places is None:
        print("Qapu 0.1.0 issued this file. Its page counted readings and not time, so its findings may differ.")
