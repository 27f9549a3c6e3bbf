from django.contrib.postgres.fields import ArrayField
from django.db import models

from apps.core.models import Updated


class Batch(Updated):
    """The packets that one chain carries, and how far they have come."""

    class State(models.TextChoices):
        RUNNING = "running"
        COMPLETED = "completed"  # until the observer has recorded it
        FAILED = "failed"  # likewise
        PARKED = "parked"  # failed and recorded; it stays until it is replayed

    id = models.UUIDField(primary_key=True)
    lane = models.SmallIntegerField(null=True, unique=True, help_text="Null for a batch that has left its lane.")
    state = models.CharField(max_length=9, choices=State, default=State.RUNNING)
    stage = models.SmallIntegerField(default=0, help_text="How many stages are done.")
    after = models.UUIDField(null=True, help_text="The batch with the same device's earlier packets, if it waits.")
    turn = models.IntegerField(default=0, help_text="Rises with each try that did not crash.")
    stage_errors = models.SmallIntegerField(default=0)
    error_total = models.SmallIntegerField(default=0)
    error = models.JSONField(null=True)
    process_ms = ArrayField(models.IntegerField(), default=list)
    due_time = models.DateTimeField(help_text="When the sweep may take it to stand still.")

    class Meta:
        db_table = "pipeline_batches"


class Checkpoint(models.Model):
    """A packet that has been accepted and has not finished. Its batch says which stage is next."""

    raw_id = models.BigIntegerField(primary_key=True)
    device_time = models.DateTimeField()
    stream_time = models.DateTimeField(help_text="The time of receipt.")
    create_time = models.DateTimeField(help_text="The start of this run.")
    stream_id = models.BigIntegerField(null=True)
    recipe_id = models.BigIntegerField(null=True)
    batch = models.ForeignKey(
        Batch, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="packets"
    )
    trace_id = models.UUIDField()
    ingest_ms = models.IntegerField(null=True)
    slot = models.SmallIntegerField()
    clock_flagged = models.BooleanField()
    recompute = models.BooleanField(db_default=False)
    imported = models.BooleanField(db_default=False, help_text="From a file of past readings; it meets no rule.")
    backlog = models.BooleanField(db_default=False, help_text="Of a large upload, an import or a recompute.")
    device_id = models.CharField(max_length=21, db_collation="C")

    class Meta:
        db_table = "pipeline_checkpoints"
        indexes = [
            models.Index(
                fields=["backlog", "recompute", "imported", "raw_id"],
                condition=models.Q(batch=None),
                name="checkpoints_waiting",
            ),
            models.Index(
                fields=["device_id", "raw_id"],
                condition=models.Q(batch=None, backlog=True, recompute=False, imported=False),
                name="checkpoints_uploaded",
            ),
            models.Index(fields=["batch"], condition=~models.Q(batch=None), name="checkpoints_taken"),
        ]
