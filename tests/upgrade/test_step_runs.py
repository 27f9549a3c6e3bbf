from apps.actions.models import StepRun
from tests.upgrade.migrating import before_migrating

ADD_RUN = """
    INSERT INTO action_runs (key, "on", channel, status, detail, alarm_id)
    SELECT %s, 'trigger', 'inbox', 'waiting', 'added', min(id) FROM alarms
"""


@before_migrating
def add_step_runs(release, cursor):
    for key in ("trigger:0:inbox", "trigger:0:17"):
        cursor.execute(ADD_RUN, [key])


def test_the_run_of_a_default_step_is_marked_and_that_of_a_deleted_step_is_not(release, migrated):
    runs = StepRun.objects.filter(detail="added")
    assert dict(runs.values_list("key", "is_default")) == {"trigger:0:inbox": True, "trigger:0:17": False}
