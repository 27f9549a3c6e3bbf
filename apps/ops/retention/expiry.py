"""Rows that are of use only for a while. They are not archived."""

import math
from datetime import datetime, timedelta
from typing import NamedTuple

from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from knox.models import AuthToken

from apps.api.models import IdempotencyKey
from apps.codes.models import Counter, PhoneCode
from apps.core import partitions, ticks
from apps.core.models import DeadLetter, LoggedEvent, Topic
from apps.devices.models import AddressUse, Invitation
from apps.egress.models import Delivery
from apps.heartbeat.models import Availability, Heartbeat
from apps.ingest import storage
from apps.ingest.models import PacketKey
from apps.ledger import pairs
from apps.ledger.models import Pair
from apps.live.models import Change, SpentTicket
from apps.notifications.models import Message

ROWS_A_STATEMENT = 5000
HEARTBEATS_KEPT = timedelta(days=7)


class Expiry(NamedTuple):
    rows: QuerySet
    time_field: str
    kept: timedelta

    def __str__(self) -> str:
        return str(self.rows.model._meta.db_table)


EXPIRIES = [
    *(
        Expiry(LoggedEvent.objects.filter(topic=topic), "create_time", timedelta(days))
        for topic, days in {Topic.EVENT: 7, Topic.ERROR: 14, Topic.INTEGRATION: 30, Topic.ALERTS: 90}.items()
    ),
    Expiry(DeadLetter.objects.all(), "create_time", timedelta(30)),
    Expiry(Delivery.objects.exclude(status=Delivery.Status.WAITING), "update_time", timedelta(30)),
    Expiry(Message.objects.all(), "create_time", timedelta(366)),
    Expiry(Availability.objects.all(), "update_time", timedelta(366)),
    Expiry(AddressUse.objects.all(), "last_seen", timedelta(7)),
    Expiry(PacketKey.objects.filter(claimed_time=storage.NO_TIME), "create_time", timedelta(30)),
    Expiry(IdempotencyKey.objects.all(), "create_time", IdempotencyKey.KEPT),
    Expiry(Change.objects.all(), "create_time", Change.KEPT),
    Expiry(SpentTicket.objects.all(), "create_time", timedelta(hours=1)),
    Expiry(Pair.objects.all(), "issued", pairs.KEPT),
    Expiry(Invitation.objects.all(), "expire_time", timedelta(0)),
    Expiry(PhoneCode.objects.all(), "expire_time", timedelta(0)),
    Expiry(Counter.objects.all(), "expire_time", timedelta(0)),
    Expiry(AuthToken.objects.all(), "expiry", timedelta(0)),
    Expiry(Session.objects.all(), "expire_date", timedelta(0)),
]


def expire(now: datetime) -> None:
    def delete_some(expiry: Expiry) -> bool:
        old = expiry.rows.filter(**{f"{expiry.time_field}__lt": now - expiry.kept})
        keys = list(old.values_list("pk", flat=True)[:ROWS_A_STATEMENT])
        old.filter(pk__in=keys).delete()
        return len(keys) == ROWS_A_STATEMENT

    ticks.process_due("expiry", EXPIRIES, delete_some, seconds=math.inf)
    for partition in partitions.existing(Heartbeat):
        if partition.end <= now - HEARTBEATS_KEPT:
            partitions.drop(Heartbeat, partition)
