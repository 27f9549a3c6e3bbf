"""What a packet's page shows, collected from the rows that each stage has written."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from apps.actions import alarm_page
from apps.actions.models import StepRun
from apps.commands.models import Command
from apps.core.envelope import Cause
from apps.core.models import LoggedEvent, Topic
from apps.observer.models import PipelineRun
from apps.pipeline import recipes
from apps.pipeline.chain import STAGES
from apps.pipeline.models import Batch, CalibrationProfile, Checkpoint
from apps.pipeline.recipe import Recipe
from apps.rules import evaluation, sentences, transitions
from apps.rules.engine import RuleEngine
from apps.rules.models import Rule, RuleEvent
from apps.telemetry import catalogue, decoding, dictionary, motor, packet_lookup, store
from apps.telemetry.models import RawPacket

STAGE_LABELS = {
    "ingest": _("Ingest"),
    "stream": _("Stream"),
    "calibration": _("Calibration"),
    "raw_writer": _("Raw writer"),
    "synthesis": _("Synthesis"),
    "window": _("Window"),
    "rule": _("Rule"),
}


def sent_values(packet: RawPacket) -> dict[str, float]:
    return decoding.decode(decoding.parse(packet.content), dictionary.cached()).values


def calibration_steps(sent: Mapping[str, float | None], recipe: Recipe) -> list[dict[str, object]]:
    results = recipe.calibrate({name: value for name, value in sent.items() if value is not None})
    profile_ids = [profile.id for profile in recipe.profiles.values()]
    names = dict(CalibrationProfile.objects.filter(pk__in=profile_ids).values_list("pk", "name"))
    return [
        {
            "variable": variable,
            "sent": value,
            "ratio": recipe.ct_ratio if variable in catalogue.SCALED else None,
            "profile": (profile := recipe.profiles.get(variable)),
            "name": names.get(profile.id) if profile else None,
            "result": results.get(recipe.stored_name(variable, sent)),
        }
        for variable, value in sorted(sent.items())
    ]


def context(packet: RawPacket) -> dict[str, object]:
    stream = packet_lookup.stream_of(packet)
    checkpoint = Checkpoint.objects.filter(raw_id=packet.pk).select_related("batch").first()
    of_packet = Q(trace_id=str(packet.trace_id)) | Q(device_id=packet.device_id, stream_id=stream.pk if stream else 0)
    runs = list(PipelineRun.objects.filter(of_packet, completed_at__gte=packet.create_time).order_by("completed_at"))
    trace_ids = {str(packet.trace_id), *(run.trace_id for run in runs)}
    if checkpoint:
        trace_ids.add(str(checkpoint.trace_id))
    errors = LoggedEvent.objects.filter(trace_id__in=trace_ids, topic=Topic.ERROR).order_by("id")
    shown: dict[str, object] = {
        "packet": packet,
        "text": packet.content.decode(errors="replace"),
        "stream": stream,
        "has_failed": bool(checkpoint and checkpoint.batch and checkpoint.batch.state == Batch.State.PARKED),
        "checkpoint": checkpoint,
        "stages": list(_stages(runs)),
        "runs": runs,
        "errors": [(row, row.envelope["error"]) for row in errors],
    }
    if not stream:
        return shown
    span = [(packet.device_id, packet.device_time, packet.device_time + timedelta.resolution)]
    derived = store.DERIVED.read(span).get(stream.pk)
    stored = store.by_stream(span).get(stream.pk)
    events = list(RuleEvent.objects.filter(device=packet.device_id, time=packet.device_time, stream_id=stream.pk))
    of_events = Q(alarm__in=[event.pk for event in events], on="trigger")
    for event in events:
        of_events |= Q(key__startswith=f"{event.type}:{event.pk}:", alarm__device=packet.device_id)
    return shown | {
        "steps": calibration_steps(sent_values(packet), recipes.load([stream.recipe_id])[stream.recipe_id]),
        "derived": sorted(derived.values.items()) if derived else [],
        "events": events,
        "verdicts": list(_verdicts(packet, stored.values if stored else {})),
        "actions": alarm_page.describe_steps(StepRun.objects.filter(of_events)),
        "commands": Command.objects.filter(device=packet.device_id, trace_id__in=trace_ids),
    }


def _stages(runs: list[PipelineRun]) -> Iterator[tuple[object, list[tuple[int | None, bool]]]]:
    """Yields each stage's label and, for each run, its time in milliseconds and whether it failed."""
    for name in ("ingest", *(stage.name for stage in STAGES)):
        yield (
            STAGE_LABELS.get(name, name),
            [(getattr(run, f"{name}_process_ms"), run.failed_stage == name) for run in runs],
        )


def _verdicts(packet: RawPacket, values: dict[str, float]) -> Iterator[dict[str, object]]:
    """Only a trigger or reset is recorded. For the rest, today's rules are compared with the packet's values."""
    engine = RuleEngine.load([packet.device_id])
    seen = evaluation.Observation(Cause(), packet.device_id, packet.device_time, packet.create_time, False, values)
    seen.unknown_bits = motor.rounded_bits(values.get("STATUS", 0))
    windows = evaluation.look_up_windows(engine, [seen])
    for group in engine.groups.get(packet.device_id, ()):
        for rule in group.conditions:
            value = evaluation.value_of(rule, seen, windows)
            fields = {name: getattr(rule, name) for name in rule.__struct_fields__}
            verdict = None if value is None else transitions.OPERATORS[rule.operator](value, rule.threshold)
            yield {"group": group, "rule": sentences.of_rule(Rule(**fields)), "value": value, "verdict": verdict}
