from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class BlockDamaged(Event, name="retention.block_damaged.v1", service="retention", topic=Topic.ALERTS):
    meaning = gettext_noop("A block of compacted history is damaged. Restore it from a backup.")
