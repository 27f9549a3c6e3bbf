from celery import shared_task

from apps.ledger import pending


@shared_task
def catch_up() -> None:
    pending.catch_up()
