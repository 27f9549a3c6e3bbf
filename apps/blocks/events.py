from django.utils.translation import gettext_noop

from apps.blocks.content import Damaged
from apps.core.envelope import Cause
from apps.core.models import Topic
from apps.core.publishing import Event, publish_throttled


class BlockDamaged(Event, name="retention.block_damaged.v1", service="retention", topic=Topic.ALERTS):
    meaning = gettext_noop("A block of compacted history is damaged. Restore it from a backup.")


def report(damaged: Damaged) -> None:
    publish_throttled(BlockDamaged(Cause(), damaged.error))
