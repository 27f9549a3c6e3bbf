"""Hears what devices say of their firmware. It only takes notes, so that the chain never waits for a rollout."""

from apps.core.envelope import Envelope
from apps.fota.models import Report, Target


def on_reports(envelopes: list[Envelope]) -> None:
    under_way = Target.objects.filter(
        device__in={each.context.device_id for each in envelopes}, state__in=Target.UNDER_WAY
    )
    targets = dict(under_way.values_list("device_id", "id"))
    Report.objects.bulk_create(
        Report(
            target_id=targets[each.context.device_id],
            create_time=each.context.stream_time or each.meta.produced_at,
            type=each.data["type"],
            version=each.context.firmware,
            image_id=each.data["values"].get("Firmware_ID"),
            status=each.data["values"].get("FOTA_Download_Status"),
            md5=each.data["md5"],
        )
        for each in envelopes
        if each.context.device_id in targets
    )
