"""Signs into each head what retention is about to remove, so that the rest still verifies."""

from datetime import datetime

from apps.ledger import entries, heads, models
from apps.ledger.heads import Head
from apps.telemetry.decoding import CLOCK_TOLERANCE


def forget_values(before: datetime) -> None:
    def move(head: Head) -> None:
        head.kept_since = max(head.kept_since, before)

    if models.Head.objects.filter(kept_since__lt=before).exists():
        heads.sign_all_again(move)


def forget_days(before: datetime) -> None:
    def move(head: Head) -> None:
        head.days_since = max(head.days_since, before)

    if models.Head.objects.filter(days_since__lt=before).exists():
        heads.sign_all_again(move)


def forget_entries(before: datetime) -> None:
    """The blocks are opened before any device is locked, since its packets wait while it is."""
    device_ids = models.Head.objects.values_list("pk", flat=True)
    lasts = {device_id: entries.last_before(device_id, before) for device_id in device_ids}

    def move(head: Head) -> None:
        last = lasts.get(head.device_id)
        if last and last[0] > head.start_sequence:
            head.start_sequence, head.start_hash = last
            head.kept_since = max(head.kept_since, before + CLOCK_TOLERANCE)

    heads.sign_all_again(move)
