from datetime import datetime

from apps.core.models import Topic
from apps.core.publishing import Event
from apps.rules.events import GroupChanged


class StepRequested(GroupChanged, name="action.execute.requested.v1", service="action", topic=Topic.EVENT):
    """A step of a trigger or reset is to be done."""

    run_id: int
    decided: datetime  # when the rule stage saw the trigger or reset


class Acknowledged(Event, name="action.alarm.acknowledged.v1", service="action", topic=Topic.AUDIT):
    """A person acknowledged an alarm."""

    alarm_id: int
    by: int
