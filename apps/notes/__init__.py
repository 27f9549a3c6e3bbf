"""Notes on a device or a site, with reminders."""
