"""Says what is the matter with a refused packet, what to do about it, and where."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import QuerySet
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from apps.accounts import staff
from apps.accounts.models import User
from apps.core.admin_devices import name_of
from apps.core.envelope import Fault, printable
from apps.devices import serials
from apps.ingest import admission
from apps.ingest.models import RefusedPacket
from apps.telemetry import decoding

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class Link(NamedTuple):
    label: "StrOrPromise"
    url: str
    permission: str


class Advice(NamedTuple):
    title: "StrOrPromise"
    text: "StrOrPromise"
    link: Link | None = None


def with_names(packets: QuerySet[RefusedPacket]) -> QuerySet[RefusedPacket]:
    """Add what `for_user` reads."""
    return packets.annotate(named_device_name=name_of("device_id"), sender_name=name_of("sender_device_id"))


def for_user(packet: RefusedPacket, user: User) -> Advice:
    """The link is left out if this user may not follow it."""
    advice = _advise(packet, is_registered=vars(packet)["named_device_name"] is not None)
    if advice.link and not staff.has_permissions(user, advice.link.permission):
        return advice._replace(link=None)
    return advice


def title_of(packet: RefusedPacket, *, is_registered: bool) -> str:
    return str(_advise(packet, is_registered=is_registered).title)


def _advise(packet: RefusedPacket, *, is_registered: bool) -> Advice:
    device_id = packet.device_id if is_registered and packet.device_id else packet.sender_device_id
    url = reverse("admin:devices_device_change", args=[device_id]) if device_id else None
    to_device = Link(_("Open the device"), url, "devices.view_device") if url else None
    if packet.error_code == "RAW_STORAGE_ERROR":
        text = _("Qapu could not store it, and asked the device to send it again. If this goes on, run “qapu doctor”.")
        return Advice(_("Not stored"), text, Link(_("Pipeline"), reverse("pipeline"), "observer.view_pipelinerun"))
    if packet.error_code != "AUTHENTICATION_ERROR":
        text = _("Check the device's firmware, or the program that sends for it.")
        return Advice(_("Unreadable packet"), f"{_why_unreadable(packet)} {text}", to_device)
    if mistake := _mistake_in_id(packet):
        text = _("Correct the id in the device, or in the program that sends for it.")
        return Advice(_("Mistyped device id"), f"{mistake} {text}", to_device)
    if not packet.device_id or packet.message.endswith("its topic's device."):
        text = _("It was published to the MQTT topic of another device than the one it names. Correct one of the two.")
        return Advice(_("Wrong topic"), text, to_device)
    if not is_registered:
        text = _("No device has the id “{}”. If the id is right, add the device, and give it a token of its own.")
        url = reverse("admin:devices_device_add", query={"device_id": packet.device_id})
        add = Link(_("Add the device"), url, "devices.add_device")
        return Advice(_("Unregistered device"), text.format(packet.device_id), add)
    return _advise_registered(packet)


def _advise_registered(packet: RefusedPacket) -> Advice:
    if packet.new_iccid:
        text = _("It names another SIM, from another address. Confirm this only if you know that the SIM was changed.")
        url = reverse("admin:ingest_refusedpacket_confirm_sim", args=[packet.pk])
        return Advice(_("Change of SIM"), text, Link(_("Confirm SIM %s") % packet.new_iccid, url, "devices.change_sim"))
    if packet.message == admission.OTHER_SIM:
        return Advice(_("Change of SIM"), _("A change of SIM has been confirmed since, so there is nothing to do."))
    if packet.message == admission.INACTIVE:
        text = _("If it is in use again, make it active. Otherwise, have it switched off.")
        url = reverse("admin:devices_device_edit", args=[packet.device_id])
        return Advice(_("Inactive device"), text, Link(_("Change its settings"), url, "devices.change_device"))
    if packet.message == admission.WRONG_ADDRESS:
        text = _("It came from {}, which is not its SIM's static address. If the SIM has a new address, enter that.")
        url = reverse("admin:devices_sim_changelist", query={"q": packet.device_id})
        return Advice(_("Wrong address"), text.format(packet.address), Link(_("Open its SIM"), url, "devices.view_sim"))
    url = reverse("admin:devices_device_token", args=[packet.device_id])
    issue = Link(_("Issue a token"), url, "devices.change_device")
    remedy = _("Put the device's own token into it. If that is lost, issue a new one.")
    if packet.known_by == RefusedPacket.KnownBy.TOKEN:
        is_own = packet.sender_device_id == packet.device_id
        cause = _("Its token has been replaced or revoked.") if is_own else _("It sent another device's token.")
        return Advice(_("Wrong token"), f"{cause} {remedy}", issue)
    if packet.message == admission.WRONG_TOKEN:
        return Advice(_("Wrong token"), "{} {}".format(_("It sent a token that Qapu does not know."), remedy), issue)
    return Advice(_("Missing token"), "{} {}".format(_("It sent no valid token."), remedy), issue)


def _mistake_in_id(packet: RefusedPacket) -> str | None:
    with suppress(Fault):
        sent = str(decoding.parse(bytes(packet.body))["INFO"].get("ID"))
        try:
            serials.checked(sent)
        except ValueError as error:
            return "{} {}".format(_("It gives its id as “{}”.").format(printable(sent, 40)), gettext(str(error)))
    return None


def _why_unreadable(packet: RefusedPacket) -> str:
    if packet.error_code == "PAYLOAD_SIZE_ERROR":
        return gettext("It is too large, has too many values, or is nested too deeply.")
    if packet.error_code != "PARSE_ERROR":
        return gettext(packet.message)
    if position := re.search(r"\(byte (\d+)\)", packet.message):
        return gettext("It is not valid JSON from byte {} on.").format(position[1])
    return gettext("It is not JSON, or was cut off.")
