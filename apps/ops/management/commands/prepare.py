import gc
import os
import secrets
from argparse import ArgumentParser

from django.conf import settings
from django.core.management import BaseCommand, call_command

from apps.accounts.models import User
from apps.core import locks, sql
from apps.ingest import mqtt
from apps.notifications import channels
from apps.ops.management.commands import doctor
from apps.ops.simulator import demo


class Command(BaseCommand):
    help = "Migrate and, at the first start, create the user `admin`. `qapu up` runs this."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="also make the demo's fleet and its history")

    def handle(self, **options: object) -> None:
        channels.check_settings()
        if settings.QAPU_MQTT_URL:
            mqtt.parse_url(settings.QAPU_MQTT_URL)
        sql.execute("SET lock_timeout = 0")
        sql.execute("SELECT pg_advisory_lock(%s::int, 0)", [int(locks.Lock.MIGRATIONS)])  # Hosts may start together.
        if doctor.check_migrations():
            self.stdout.write("Migrating ...")
            self.stdout.flush()
        gc.set_threshold(50_000)  # Migrating builds each model anew many times, which keeps the collector busy.
        call_command("migrate", verbosity=0, interactive=False)
        restored = settings.QAPU_RESTORED
        if restored.exists():
            call_command("lock_fleet", restored.read_text(), stdout=self.stdout)
            restored.unlink()

        if not User.objects.filter(is_superuser=True).exists() and not User.objects.spelled_like("admin").exists():
            chosen = os.environ.get("QAPU_ADMIN_PASSWORD")
            password = chosen or secrets.token_urlsafe(12)
            User.objects.create_superuser("admin", password=password)
            shown = "the password in QAPU_ADMIN_PASSWORD" if chosen else f"the password {password}  (shown only now)"
            self.stdout.write(f"Created the user admin, with {shown}")
        if problem := doctor.check_ping():
            self.stdout.write(f"SIMs are not pinged. {problem}")
        if options["demo"]:
            demo.prepare(self.stdout.write)
