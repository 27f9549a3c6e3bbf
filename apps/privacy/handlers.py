from apps.accounts.events import AccountDeleted
from apps.core.publishing import subscribe_in_transaction
from apps.privacy.models import Acceptance


@subscribe_in_transaction(AccountDeleted)
def on_account_deleted(events: list[AccountDeleted]) -> None:
    Acceptance.objects.filter(user__in=[event.user for event in events]).delete()
