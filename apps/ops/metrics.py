"""Prometheus metrics, read from PostgreSQL and Redis at each scrape, so that any web server gives the whole picture."""

from collections.abc import Iterator, Mapping

from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_GET
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import Metric

from apps.commands.models import Command, Status
from apps.core import redis_link
from apps.core.models import OutboxMessage
from apps.heartbeat.models import Connectivity
from apps.observer import health, runs
from apps.pipeline import backlog


@require_GET
def scrape(request: HttpRequest) -> HttpResponse:
    if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {settings.QAPU_METRICS_TOKEN}"):
        challenge = {"WWW-Authenticate": "Bearer"}
        return HttpResponse("Send the metrics token as a Bearer.\n", "text/plain", 401, headers=challenge)
    return HttpResponse(generate_latest(Collector()), CONTENT_TYPE_LATEST)


def _family(kind: type[Counter | Gauge], name: str, meaning: str, values: Mapping[str, float], *labels: str) -> Metric:
    """Each key of `values` holds the labels' values with spaces between them, as Redis stores a tally."""
    family = kind(f"qapu_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(key.split(), value)
    return family


class Collector:
    def collect(self) -> Iterator[Metric]:
        now = timezone.now()
        lag = health.lag(now).total_seconds()
        yield Gauge("qapu_pipeline_lag_seconds", "The age of the oldest unfinished packet.", lag)
        yield Gauge("qapu_pipeline_pending", "Accepted work that is unfinished.", backlog.pending(now))
        yield Gauge("qapu_packets_failed", "Packets that await a replay.", backlog.parked().count())
        yield Counter("qapu_packets_completed", "Packets that passed every stage.", runs.completed_count())
        times = Gauge("qapu_stage_seconds", "A stage's time, over recent runs.", labels=["stage", "quantile"])
        for stage, timing in health.stage_times(now).items():
            times.add_metric([stage, "0.5"], timing.median / 1000)
            times.add_metric([stage, "0.95"], timing.p95 / 1000)
        yield times
        yield _family(Counter, "refusals", "Refused packets.", redis_link.tallies("refusals"), "code")
        yield _family(Counter, "deliveries", "The outbox's attempts.", redis_link.tallies("jobs"), "service", "result")
        depths = redis_link.attempt(lambda redis: {name: redis.llen(name) for name in settings.CELERY_TASK_QUEUES})
        yield Gauge("qapu_redis_up", "Whether Redis answers.", depths is not None)
        yield _family(Gauge, "queue_depth", "Messages in a Celery queue.", depths or {}, "queue")
        waiting = dict(OutboxMessage.objects.values_list("service").annotate(Count("id")))
        yield _family(Gauge, "outbox_waiting", "Jobs in the outbox.", waiting, "service")
        yield _family(Gauge, "dead_letters", "Work that failed for good.", health.dead_letters(), "queue")
        yield Gauge("qapu_commands_queued", "Commands that wait.", Command.objects.filter(status=Status.QUEUED).count())
        states = dict(Connectivity.objects.values_list("state").annotate(Count("id")))
        yield _family(Gauge, "connections", "SIMs and MQTT sessions.", states, "state")
        yield Gauge("qapu_disk_free_ratio", "The free share of the home's disk.", health.free_share())
        tick = health.last_tick()
        yield Gauge("qapu_last_tick_timestamp_seconds", "When a tick last ran.", tick.timestamp() if tick else 0)
