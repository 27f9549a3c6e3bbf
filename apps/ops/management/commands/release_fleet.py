from django.core.management import BaseCommand

from apps.commands import lockouts


class Command(BaseCommand):
    help = "Clear the lock-out that a restored backup put on every pump. Their other lock-outs stay."

    def handle(self, **options: object) -> None:
        self.stdout.write(f"Pumps released: {lockouts.release_fleet()}.")
