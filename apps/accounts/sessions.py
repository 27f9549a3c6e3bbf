from collections.abc import Iterable

from apps.accounts.models import Session, User


def end(sessions: Iterable[Session]) -> None:
    """Sign phones out. They get no more pushes either, as they still would if their tokens had merely expired."""
    for session in sessions:
        session.push_tokens.all().delete()
        session.token.delete()


def end_all(user: User, except_token: str | None = None) -> None:
    """After a new password. A phone whose login has expired may still be registered for pushes."""
    end(user.sessions.exclude(token=except_token))
    user.push_tokens.filter(session=None).delete()
