"""Who hears which event. Work travels from a lower app to a higher one only through this table.

Each entry is (service, handler). The event is written to the outbox in the transaction that raised it, and a worker
of the queue `qapu.<service>` calls the handler with its envelope, at least once.
"""

EVENT_ROUTES: dict[str, list[tuple[str, str]]] = {
    "device.time_zone.changed.v1": [("window", "apps.telemetry.days.recut")],
}
