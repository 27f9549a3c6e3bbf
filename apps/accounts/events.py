from apps.core.models import Topic
from apps.core.publishing import Event

AccessEnded = Event("access.ended.v1", "accounts", Topic.AUDIT, "Some users lost a role.")
SessionsEnded = Event("account.sessions.ended.v1", "accounts", None, "Some of a person's phones were signed out.")
AccountDeleted = Event("account.deleted.v1", "accounts", Topic.AUDIT, "A person deleted their account.")
Changed = Event(
    "audit.change.v1", "accounts", Topic.AUDIT, "A person changed something, by the API, the admin or a file."
)
