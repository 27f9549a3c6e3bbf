from argparse import ArgumentParser
from datetime import datetime

from django.core.management import BaseCommand
from django.utils import timezone

from apps.commands import lockouts


class Command(BaseCommand):
    help = "Lock out every pump after you have restored your own database. `qapu up` does it for `restore_backup`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("time", type=datetime.fromisoformat, help="when the backup was made, as 2026-07-14T03:00")

    def handle(self, *, time: datetime, **options: object) -> None:
        time = timezone.localtime(time) if timezone.is_aware(time) else timezone.make_aware(time)
        count = lockouts.after_restore(time)
        self.stdout.write(
            f"This database is a backup of {time:%Y-%m-%d %H:%M %Z}, and knows of no lock-out, stop or swap since then."
            f" Pumps locked out: {count}. Check them, and then run `qapu release_fleet`."
        )
