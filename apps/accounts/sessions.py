from collections.abc import Iterable

from apps.accounts import events
from apps.accounts.models import Session, User
from apps.core.envelope import Cause
from apps.core.publishing import publish


def end(sessions: Iterable[Session]) -> None:
    """Sign phones out. They get no more pushes either, as they still would if their tokens had merely expired."""
    for session in sessions:
        publish(events.SessionsEnded(Cause(), user=session.user_id, session=session.pk))
        session.token.delete()


def end_all(user: User, except_token: str | None = None) -> None:
    """After a new password. A phone whose login has expired has no session, and may still be registered for pushes."""
    end(user.sessions.exclude(token=except_token))
    publish(events.SessionsEnded(Cause(), user=user.pk, session=None))
