from apps.accounts.events import AccountDeleted
from apps.billing import charging, prepaid
from apps.billing.models import Account, SiteMove
from apps.billing.statements import erasing
from apps.commands import limits, turns
from apps.commands.events import TurnChanged
from apps.core.publishing import subscribe, subscribe_in_transaction
from apps.devices.events import SiteProjectChanged
from apps.irrigation.causes import CLOCK_ERROR
from apps.irrigation.events import Assigned, Updated
from apps.irrigation.models import Spell

limits.for_turns(prepaid.latest_end)


@subscribe_in_transaction(Updated)
def on_irrigations_updated(events: list[Updated]) -> None:
    billed = charging.billed_devices({event.device_id for event in events})
    if spans := [(event.device_id, event.start, event.end) for event in events if event.device_id in billed]:
        prepaid.review_changed(charging.update(spans), billed)


@subscribe_in_transaction(TurnChanged)
def on_turn_changed(events: list[TurnChanged]) -> None:
    """A person's pumps share their credit, so each one's end depends on the others."""
    prepaying = Account.objects.filter(user__in=[event.user for event in events], project__billing__is_prepaid=True)
    prepaid.review_later(prepaying.values_list("user", flat=True))


def _changes_last_share(event: Assigned) -> bool:
    return any(event.old[-1][name] != event.new[-1][name] for name in ("user", "field"))


@subscribe(Assigned, queue="action", only_if=_changes_last_share)
def on_assigned(event: Assigned) -> None:
    """Whoever pays for the rest of a running irrigation has the turn, and their credit limits it."""
    running = Spell.objects.filter(irrigation=event.irrigation, irrigation__is_open=True).select_related("irrigation")
    if last := running.order_by("start_time").last():
        shown_until = max(last.irrigation.last_seen, last.irrigation.start_time + CLOCK_ERROR)
        turns.pass_on(last.device_id, last.user_id, last.field, last.start_time, if_begun_by=shown_until)


@subscribe_in_transaction(SiteProjectChanged)
def on_site_project_changed(events: list[SiteProjectChanged]) -> None:
    for event in events:
        if event.old or SiteMove.objects.filter(site=event.site).exists():
            SiteMove.objects.create(site_id=event.site, old_project_id=event.old, create_time=event.produced_at)
        charging.redo_site(event.site)
        for project_id in filter(None, [event.old, event.new]):
            prepaid.review_project(project_id)


@subscribe(AccountDeleted, queue="retention")
def on_account_deleted(event: AccountDeleted) -> None:
    erasing.erase(event.user)
