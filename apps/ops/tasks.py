from celery import shared_task

from apps.core import redis_link

FINISHED = "qapu:benchmark:chains"


@shared_task
def nothing(is_last: bool) -> None:
    """A link of the benchmark's baseline chain. The last one says that the chain has finished."""
    if is_last:
        redis_link.client().incr(FINISHED)
