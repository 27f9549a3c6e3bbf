"""The printable page that goes with an evidence file."""

from zoneinfo import ZoneInfo

from django.template.loader import render_to_string
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from apps.core import charts
from apps.devices.models import Device
from apps.ledger import hashing, heads, supply
from apps.ledger.evidence_file import Evidence, Shown

LISTED = 200  # of gaps and of corrections; every excursion is listed


def render(evidence: Evidence, device: Device, language: str) -> str:
    header, readings, findings = evidence.header, evidence.readings, evidence.findings()
    zone, placement = ZoneInfo(header.time_zone), device.placements.filter(end_time=None).first()
    limits = {name: supply.limit(header.nominal_v, getattr(supply, name.upper())) for name in ("high", "low", "lowest")}
    with translation.override(language), timezone.override(zone):
        lines = {
            _("Phase %s") % phase: points
            for suffix, phase in supply.PHASES.items()
            if (
                points := [
                    (r.time.timestamp(), r.volts[f"VRMS{suffix}"]) for r in readings if f"VRMS{suffix}" in r.volts
                ]
            )
        }
        levels = dict(zip(("+10%", "-10%", "-15%"), limits.values(), strict=True))
        changed = [versions for versions in evidence.corrected if len(versions) < 2 or _differ(versions)]
        context = {
            "language": language,
            "header": header,
            "device": device,
            "site": placement and placement.start_time <= header.start and placement.site,
            "limits": limits,
            "chart": charts.draw(lines, header.start, header.end, zone, "V", levels=levels),
            "findings": findings,
            "failed_weeks": len({week.start for week in findings.weeks if not week.complies}),
            "weeks": len({week.start for week in findings.weeks}),
            "readings": len(readings),
            "flagged": evidence.count(hashing.FLAGGED),
            "imported": evidence.count(hashing.IMPORTED),
            "corrected": len(evidence.corrected),
            "changed": changed,
            "listed": f":{LISTED}",
            "key": heads.keyring().signer_id,
            "last_sequence": header.first_sequence + len(evidence.entries) - 1,
        }
        return render_to_string("ledger/report.html", context)


def _differ(versions: list[Shown]) -> bool:
    return any(version.volts != versions[-1].volts for version in versions)
