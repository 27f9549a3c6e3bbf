"""Issuing and revoking devices' tokens, from their list and from a device's page.

A browser posts a form again when its answer is reloaded. So a token is derived from a random seed in the form that
confirmed it, and the same form shows the same token again. Neither the seed nor the token is stored.
"""

import base64
import secrets
from contextlib import suppress
from datetime import timedelta

from django import forms
from django.contrib import messages
from django.core import signing
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from apps.core.admin_actions import confirm_action
from apps.core.admin_base import ask_to_confirm, render_page
from apps.devices import first_packet, ownership, tokens
from apps.devices.models import Device, DeviceToken

SEED_LIFE = timedelta(hours=1)


class SeedForm(forms.Form):
    token_seed = forms.CharField(widget=forms.HiddenInput)  # The audit trail hides a field with this name.


def _signer(request: HttpRequest) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"device token for user {request.user.pk}")


def _new_form(request: HttpRequest) -> SeedForm:
    return SeedForm(initial={"token_seed": _signer(request).sign(secrets.token_urlsafe(32))})


def _posted_seed(request: HttpRequest) -> str | None:
    with suppress(signing.BadSignature):
        return _signer(request).unsign(request.POST.get("token_seed", ""), max_age=SEED_LIFE)
    return None


def issue_for_one(request: HttpRequest, device: Device) -> HttpResponse:
    if seed := _posted_seed(request):
        return _issue(request, Device.objects.filter(pk=device.pk), seed)
    text = _("%s must then send the new token. If it has a token now, that one stops working.") % device
    return ask_to_confirm(request, _("Issue a token"), text, _new_form(request))


def issue_for_selected(request: HttpRequest, devices: QuerySet[Device]) -> HttpResponse | None:
    if seed := _posted_seed(request):
        return _issue(request, devices, seed)
    text = _("A device that has a token now is shut out until someone enters the new one in it.")
    return confirm_action(request, devices, _("Issue new tokens"), text, _describe, _new_form(request))


def revoke_for_selected(request: HttpRequest, devices: QuerySet[Device]) -> HttpResponse | None:
    text = _("The tokens of these devices stop working at once. That cannot be undone.")
    if question := confirm_action(request, devices, _("Revoke tokens"), text, _describe):
        return question
    revoked = sum(tokens.revoke(device, by=request.user.get_username()) for device in devices)
    messages.success(request, _("Devices whose token was revoked: {}.").format(revoked))
    return None


def _describe(device: Device) -> str:
    text = _("{} has a token.") if getattr(device, "has_token", False) else _("{} has no token.")
    return text.format(device)


def _issue(request: HttpRequest, devices: QuerySet[Device], seed: str) -> HttpResponse:
    """The tokens are shown on a page, because a message would be stored in a cookie."""
    ownership.lock_all(devices)  # The second post of a double click waits here for the first.
    rows, is_reload = [], True
    for device in devices:
        token = _derive(seed, device)
        if not DeviceToken.objects.filter(digest=tokens.digest(token)).exists():
            tokens.issue(device, by=request.user.get_username(), token=token)
            is_reload = False
        is_valid = tokens.valid().filter(digest=tokens.digest(token)).exists()
        curl = first_packet.curl_line(request.build_absolute_uri("/"), device.pk, token)
        rows.append((device, token if is_valid else None, curl))
    return render_page(request, _("New tokens"), "devices/tokens.html", issued=rows, changes_nothing=is_reload)


def _derive(seed: str, device: Device) -> str:
    digest = salted_hmac("device token", f"{seed} {device.pk}", algorithm="sha256").digest()
    return tokens.PREFIX + base64.urlsafe_b64encode(digest[: tokens.RANDOM_BYTES]).decode()
