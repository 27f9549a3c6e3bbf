import signal

from django.conf import settings
from django.core.management import BaseCommand

from apps.ingest.mqtt import Bridge


class Command(BaseCommand):
    help = "Take packets from the MQTT broker in QAPU_MQTT_URL, until stopped. With that set, `qapu up` runs this."
    requires_system_checks: list[str] = []  # They would load the whole API.

    def handle(self, *args: object, **options: object) -> None:
        bridge = Bridge(settings.QAPU_MQTT_URL)
        signal.signal(signal.SIGTERM, lambda *_: bridge.stopping.set())
        self.stdout.write(f"Taking packets from {bridge.url.hostname}.")
        bridge.run()
