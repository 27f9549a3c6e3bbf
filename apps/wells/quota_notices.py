"""Tells a site's owner, and the admins of its project, that its quota is running out."""

from datetime import timedelta

from django.db.models import Q
from django.utils.formats import date_format, number_format
from django.utils.translation import gettext as _

from apps.accounts.models import Membership, User
from apps.notifications import composing
from apps.notifications.models import Kind
from apps.wells.events import QuotaReached
from apps.wells.models import Permit


def send(event: QuotaReached) -> None:
    if not (permit := Permit.objects.filter(pk=event.permit).select_related("site").first()):
        return
    site = permit.site
    admins = Membership.objects.filter(project__sites=site, role=Membership.Role.ADMIN).values("user")
    people = User.objects.filter(Q(pk=site.owner_id) | Q(pk__in=admins), is_active=True, is_program=False)

    def fields(_language: str) -> dict[str, str]:
        return {
            "device": site.name,
            "time": date_format(event.produced_at.astimezone(site.zone)),
            "summary": _("The quota is used up") if event.percent == 100 else _("The quota is running out"),
            "details": _explain(event, permit),
        }

    key = f"quota:{event.cause.trace_id}"
    composing.notify_all(list(people), Kind.PUMP, fields, key=key, cause=event.cause)


def _explain(event: QuotaReached, permit: Permit) -> str:
    text = _("{used} m³ of the permit's {quota} m³ have been drawn.")
    sentences = [text.format(used=_whole(event.used_m3), quota=_whole(float(permit.m3)))]
    if event.estimated_m3:
        sentences.append(_("Of that, {} m³ are estimated.").format(_whole(event.estimated_m3)))
    if event.runs_out_on:
        sentences.append(_("At this pace, the quota runs out on {}.").format(date_format(event.runs_out_on)))
    if permit.end <= event.produced_at.astimezone(permit.site.zone).date():
        sentences.append(_("That permit ended on {}.").format(date_format(permit.end - timedelta(1))))
    elif event.percent == 100 and permit.refuses_starts:
        text = _("Qapu starts no pump there before {}, but does not stop one that is running.")
        sentences.append(text.format(date_format(permit.end)))
    return " ".join(sentences)


def _whole(m3: float) -> str:
    return number_format(round(m3), force_grouping=True)
