import logging
import resource
import threading
import time
from contextlib import closing

from django.core.management import BaseCommand
from django.db import DatabaseError, InterfaceError, connection

from apps.commands.sender import MAX_CALLS, Sender
from apps.observer.standby import Standby

log = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Send commands to devices and keep pumps' planned stops, until stopped. `qapu up` runs this."
    requires_system_checks: list[str] = []  # They would load the whole API.

    def handle(self, **options: object) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_CALLS + 50)), hard))
        threading.Thread(target=Standby().run, name="standby", daemon=True).start()
        while True:
            try:
                with closing(Sender()) as sender:
                    sender.run()
            except (DatabaseError, InterfaceError) as error:
                log.warning("Starting over after a database error: %s", error)
                connection.close()
            time.sleep(1)
