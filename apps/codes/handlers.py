from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.codes.events import NumberTaken
from apps.core.publishing import subscribe
from apps.notifications import composing
from apps.notifications.models import Kind


@subscribe(NumberTaken, queue="report")
def on_number_taken(event: NumberTaken) -> None:
    """Someone who has always logged in with their number may not know their login name."""
    if not (user := User.objects.filter(pk=event.user, is_active=True).first()):
        return

    def fields(language: str) -> dict[str, str]:
        note = _("Your number has a new holder, so you get no SMS until you verify another. Your login name is {}.")
        return {"subject": _("Verify your phone number"), "note": note.format(user.username)}

    composing.notify_all([user], Kind.REMINDER, fields, key=f"number:{event.cause.trace_id}", cause=event.cause)
