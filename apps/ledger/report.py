"""The printable page. All that it says comes from the signed file."""

from base64 import b64encode
from datetime import timedelta
from zoneinfo import ZoneInfo

from django.template.loader import render_to_string
from django.utils import formats, timezone, translation
from django.utils.translation import gettext as _

from apps.devices.nameplate_fields import NAMEPLATE_FIELDS
from apps.ledger import evidence_file, hashing, heads, supply, timeline
from apps.ledger.evidence_file import Evidence, Nameplate, Shown
from apps.ledger.excursions import Limits
from apps.ledger.wording import Wording
from apps.telemetry import charts

LISTED = 200  # of gaps and of corrections; every excursion is listed
UNITS = {"a": "A", "kw": "kW", "v": "V", "m3h": "m³/h", "m": "m", "kva": "kVA"}  # by the end of a nameplate's field


def render(content: bytes, language: str, server: str) -> str:
    evidence, key = evidence_file.read(content, heads.keyring().trusted)
    header, findings = evidence.header, evidence.findings()
    with translation.override(language), timezone.override(ZoneInfo(header.time_zone)):
        words = Wording(_, formats.get_format("DECIMAL_SEPARATOR"))
        context = {
            "language": language,
            "header": header,
            "finding": words.finding(findings),
            "has_failed": supply.OUTSIDE in findings.verdicts.values(),
            "places": [(place, list(map(_nameplate, place.equipment))) for place in header.places or ()],
            "broken_phases": ", ".join(header.broken_phases),
            "limits": Limits.of(header.nominal_v),
            "chart": _chart(evidence),
            "findings": findings,
            "weeks": [
                (week, _duration_or_zero(words, week.beyond_limits), words.verdict(week)) for week in findings.weeks
            ],
            "excursions": [(each, words.kind(each), words.length(each)) for each in findings.excursions],
            "gaps": [(since, until, words.duration(until - since)) for since, until in findings.gaps[:LISTED]],
            "readings": len(evidence.readings),
            "flagged": evidence.count(hashing.FLAGGED),
            "imported": evidence.count(hashing.IMPORTED),
            "corrected": len(evidence.corrected),
            "changed": [versions for versions in evidence.corrected if len(versions) < 2 or _voltages_differ(versions)],
            "listed": f":{LISTED}",
            "key": key,
            "key_url": f"{server}v1/ledger/keys/{key}",
            "file": b64encode(content).decode(),
            "checksum": evidence_file.checksum(content),
            "last_sequence": header.first_sequence + len(evidence.entries) - 1,
        }
        return render_to_string("ledger/report.html", context)


def _chart(evidence: Evidence) -> str:
    header, readings = evidence.header, evidence.readings
    lines = {}
    for suffix, phase in timeline.PHASES.items():
        name = f"VRMS{suffix}"
        if points := [(each.time.timestamp(), each.volts[name]) for each in readings if name in each.volts]:
            lines[_("Phase %s") % phase] = points
    limits = Limits.of(header.nominal_v)
    levels = {"+10%": limits.high, "-10%": limits.low, "-15%": limits.lowest}
    return charts.draw(lines, header.start, header.end, ZoneInfo(header.time_zone), "V", levels=levels)


def _nameplate(plate: Nameplate) -> tuple[str, str, Nameplate]:
    types = {
        "motor": _("Motor"),
        "pump": _("Pump"),
        "well": _("Well"),
        "transformer": _("Transformer"),
        "current_transformer": _("Current transformer"),
    }
    parts = [plate.name, plate.model]
    for field, value in sorted(plate.values.items()):
        number = formats.number_format(f"{value:.10g}")
        unit = UNITS.get(field.rpartition("_")[2]) if plate.type in types else None
        if unit and plate.type == "well" and field in NAMEPLATE_FIELDS:  # All of a well's values are in metres.
            number = f"{NAMEPLATE_FIELDS[field][0]} {number}"
        parts.append(f"{number} {unit}" if unit else f"{field} {number}")
    return types.get(plate.type, plate.type), "; ".join(filter(None, parts)), plate


def _duration_or_zero(words: Wording, time: timedelta) -> str:
    return words.duration(time) if time else "0"


def _voltages_differ(versions: list[Shown]) -> bool:
    return any(version.volts != versions[-1].volts for version in versions)
