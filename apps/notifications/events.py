from apps.core.publishing import Event

REQUESTED = Event("notification.send.requested.v1", "notification", None, "A message waits for its channel's worker.")
RESET_REQUESTED = Event("account.reset.requested.v1", "notification", None, "A password reset's mail waits to be sent.")
