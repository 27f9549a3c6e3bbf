from collections.abc import Iterable

from apps.accounts.models import Session


def end(sessions: Iterable[Session]) -> None:
    """Sign phones out. They get no more pushes either, as they still would if their tokens had merely expired."""
    for session in sessions:
        session.push_tokens.all().delete()
        session.token.delete()
