"""Signs into each head what retention is about to remove, so that the rest still verifies."""

from datetime import datetime

from apps.ledger import heads, models
from apps.ledger.heads import Head
from apps.ledger.models import Entry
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
    def move(head: Head) -> None:
        going = Entry.objects.filter(device=head.device_id, create_time__lt=before, sequence__gt=head.start_sequence)
        if last := going.order_by("sequence").last():
            head.start_sequence, head.start_hash = last.sequence, bytes(last.hash)
            head.kept_since = max(head.kept_since, before + CLOCK_TOLERANCE)

    heads.sign_all_again(move)
