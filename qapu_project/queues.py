"""Celery's queues. `qapu up` gives each group a worker of its own, so that no group waits for another."""

PIPELINE = [f"qapu.{name}" for name in ("stream", "calibration", "raw_writer", "synthesis", "window", "rule")]
TICKS = ["qapu.observer", "qapu.tick"]
DECISIONS = ["qapu.action", "qapu.automation"]  # these touch only the database
DELIVERIES = [  # slow, or many at once
    f"qapu.{name}" for name in ("report", "email", "push", "sms", "chat", "webhook", "egress", "heartbeat", "retention")
]
ALL = [*PIPELINE, *TICKS, *DECISIONS, *DELIVERIES]
