"""Reports energy that devices send under a name whose unit is unknown. It is stored as it is, and not billed."""

from collections.abc import Iterable
from datetime import timedelta

from apps.core.envelope import Cause
from apps.core.publishing import publish_throttled
from apps.telemetry import catalogue, events
from apps.telemetry.decoding import Packet

ENERGY_OF = {"WH": "AE", "VARH_IND": "RE_G", "VARH_CAP": "RE_L"}
_PARTS = ("", *catalogue.PHASE_ORDER, *(f"_{index}" for index in range(len(catalogue.PHASE_ORDER))))
FAMILY_OF = {name + part: name for name in ENERGY_OF for part in _PARTS}
ALERTS_KEPT = timedelta(days=90)


def is_in(packet: Packet) -> bool:
    return not FAMILY_OF.keys().isdisjoint(packet.values.keys())


def alert(packets: Iterable[tuple[Cause, Packet]]) -> None:
    """Alert once for the whole fleet, since one alias corrects every device."""
    causes: dict[tuple[str, ...], Cause] = {}
    for cause, packet in packets:
        sent = {FAMILY_OF[name] for name in packet.values.keys() & FAMILY_OF.keys()}
        unbilled = [name for name in sent if packet.values.keys().isdisjoint(catalogue.FAMILIES[ENERGY_OF[name]])]
        if unbilled:
            causes.setdefault(tuple(sorted(unbilled)), cause)
    for names, cause in causes.items():
        aliases_of = {name: ENERGY_OF[name] for name in names}
        publish_throttled(events.EnergyUnbilled(cause, alias_of=aliases_of), ALERTS_KEPT, alias_of=aliases_of)
