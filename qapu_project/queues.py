"""Celery's queues. `qapu up` gives each group a worker of its own, so that no group waits for another."""

PIPELINE = [f"qapu.{name}" for name in ("stream", "calibration", "raw_writer", "synthesis", "window", "rule")]
TICKS = ["qapu.observer", "qapu.tick"]

# These take no more than so many of their worker's threads, so that partners that hang keep no alarm's mail waiting.
DECISIONS = {"qapu.command": 2, "qapu.action": 2, "qapu.automation": 1, "qapu.irrigation": 1}  # only the database
DELIVERIES = {
    "qapu.egress": 11,
    "qapu.webhook": 16,
    "qapu.email": 4,
    "qapu.push": 4,
    "qapu.sms": 2,
    "qapu.chat": 2,
    "qapu.report": 2,
    "qapu.heartbeat": 1,
    "qapu.retention": 2,
}
# The most threads that alarm webhooks take for one device owner, one step's author, one project and one server,
# and that feeds take for one partner's server
SHARES = {"owner": 2, "author": 2, "project": 8, "server": 8, "partner": 4}
ALL = [*PIPELINE, *TICKS, *DECISIONS, *DELIVERIES]
