from collections.abc import Iterable

from apps.accounts import events
from apps.accounts.models import Session, User
from apps.core.envelope import Cause
from apps.core.publishing import publish


def sign_out(sessions: Iterable[Session]) -> None:
    """Sign phones out and stop their push messages. A phone whose login merely expires still receives those."""
    for session in sessions:
        publish(events.SessionsEnded(Cause(), user=session.user_id, session=session.pk))
        session.token.delete()


def sign_out_all(user: User, *, except_token: str | None = None) -> None:
    """Sign a user out after a change of password. The last event also stops pushes to phones with expired logins."""
    sign_out(user.sessions.exclude(token=except_token))
    publish(events.SessionsEnded(Cause(), user=user.pk, session=None))
