"""Celery's queues. `qapu up` gives each group a worker of its own, so that no group waits for another."""

PIPELINE = [f"qapu.{name}" for name in ("stream", "calibration", "raw_writer", "synthesis", "window", "rule")]
TICKS = ["qapu.observer", "qapu.tick"]
ALL = [*PIPELINE, *TICKS]
