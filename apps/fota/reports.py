"""Stores devices' firmware reports. The next tick acts on them, so that the chain never waits for a rollout."""

from collections.abc import Iterable

from django.utils import timezone

from apps.core.envelope import Context
from apps.fota.models import FirmwareReport, Target
from apps.telemetry.decoding import Packet

MESSAGE_TYPES = ("Online", "FOTA_Download", "FOTA_Burn")


def record(packets: Iterable[tuple[Context, Packet]]) -> None:
    reports = [(context, packet) for context, packet in packets if packet.message_type in MESSAGE_TYPES]
    if not reports:
        return
    device_ids = {context.device_id for context, _ in reports}
    under_way = Target.objects.filter(device__in=device_ids, state__in=Target.UNDER_WAY)
    targets = dict(under_way.values_list("device_id", "id"))
    FirmwareReport.objects.bulk_create(
        FirmwareReport(
            target_id=targets[context.device_id],
            create_time=context.stream_time or timezone.now(),
            type=str(packet.message_type),
            version=packet.firmware,
            image_id=packet.values.get("Firmware_ID"),
            status=packet.values.get("FOTA_Download_Status"),
            md5=packet.md5,
        )
        for context, packet in reports
        if context.device_id in targets
    )
