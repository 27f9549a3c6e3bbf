"""Who hears which event. Work travels from a lower app to a higher one only through this table.

The event is written to the outbox in the transaction that raised it, and its handler is called at least once.
"""

from apps.core.routes import Route

EVENT_ROUTES = {
    "rule.triggered.v1": [Route("action", "apps.actions.alarms.on_trigger", only_if="act")],
    "rule.reset.v1": [Route("action", "apps.actions.alarms.on_reset", only_if="had_acted")],
    "device.command.failed.v1": [Route("report", "apps.actions.reports.on_command_failed")],
    "device.command.overdue.v1": [Route("report", "apps.actions.reports.on_command_overdue")],
    "automation.job.failed.v1": [Route("report", "apps.actions.reports.on_job_failed")],
    "device.firmware.changed.v1": [Route("action", "apps.commands.lockouts.on_firmware_changed")],
    "device.invitation.created.v1": [Route("email", "apps.notifications.letters.on_invited")],
    "access.ended.v1": [Route("action", f"apps.{app}.handlers.on_access_ended") for app in ("rules", "automation")],
    "device.transferred.v1": [
        Route("action", f"apps.{app}.handlers.on_transferred") for app in ("commands", "automation", "rules")
    ],
    "device.replaced.v1": [
        Route("action", f"apps.{app}.handlers.on_replaced") for app in ("commands", "automation", "rules", "notes")
    ],
    "account.deleted.v1": [
        Route("action", f"apps.{module}.on_account_deleted")
        for module in ("devices.handlers", "notes.handlers", "notifications.letters")
    ],
    "device.time_zone.changed.v1": [
        Route("window", "apps.telemetry.days.recut"),
        Route("automation", "apps.automation.handlers.on_time_zone_changed"),
    ],
}
