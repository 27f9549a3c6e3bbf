from celery import shared_task

from apps.core import redis_link

FINISHED_CHAINS = "qapu:benchmark:chains"


@shared_task
def do_nothing(*, is_last: bool) -> None:
    """The baseline is a chain of these. The last one counts the chain as finished."""
    if is_last:
        redis_link.client().incr(FINISHED_CHAINS)
