from apps.core.publishing import Event

Requested = Event("notification.send.requested.v1", "notification", None, "A message waits for its channel's worker.")
ResetRequested = Event("account.reset.requested.v1", "notification", None, "A password reset's mail waits to be sent.")
