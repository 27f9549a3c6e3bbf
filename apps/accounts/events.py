from apps.core.models import Topic
from apps.core.publishing import Event


class AccessEnded(Event, name="access.ended.v1", service="accounts", topic=Topic.AUDIT):
    """Some users lost a role."""

    users: list[int]


class SessionsEnded(Event, name="account.sessions.ended.v1", service="accounts"):
    """Some of a person's phones were signed out."""

    user: int
    session: int | None  # None for all of them


class AccountDeleted(Event, name="account.deleted.v1", service="accounts", topic=Topic.AUDIT):
    """A person deleted their account."""

    user: int


class Changed(Event, name="audit.change.v1", service="accounts", topic=Topic.AUDIT):
    """A person changed something, through the API or the admin."""

    by: int | None
    method: str | None
    path: str
    id: int | str | None
    fields: object


class TableImported(Event, name="audit.change.v1", service="accounts", topic=Topic.AUDIT):
    """A person imported a table with the `import_table` command."""

    by: str
    command: str
    table: str
    rows: int
