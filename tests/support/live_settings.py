"""The settings of a live Qapu that tests share: the production ones, but for two things that depend on the clock."""

from apps.core import outbound
from qapu_project.settings import *  # noqa: F403
from qapu_project.settings import CELERY_BEAT_SCHEDULE

# At their hours they would take the lock, and the work, of the same commands that a test runs.
for _command in ("archive", "purge", "compact"):
    CELERY_BEAT_SCHEDULE[_command]["schedule"] = 86400

outbound.TIMEOUT_SECONDS = 120  # A server that hangs does so until its test lets it answer.
