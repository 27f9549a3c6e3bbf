"""Checks and saves a policy, for the API and the admin alike."""

import base64
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address

import httpx
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from apps.accounts.models import User
from apps.core import causes, outbound
from apps.core.envelope import Fault
from apps.devices.field_errors import field_error
from apps.egress import feeding, samples, transforms, transports, vault
from apps.egress.models import Policy
from apps.notifications import placeholders

Security = Policy.Security
MAX_PER_PROJECT = 20
MAX_SECRET = 20_000
MAX_HEADERS = 20
OWN_HEADERS = re.compile(r"host|connection|upgrade|expect|content-length|transfer-encoding|webhook-.*")
SECURITIES: dict[str, list[str]] = {  # the first is the default
    Policy.Type.WEBHOOK: [Security.SIGNED],
    Policy.Type.API: [Security.NONE, Security.BEARER, Security.BASIC, Security.HEADER, Security.MTLS],
    Policy.Type.MQ: [Security.NONE, Security.BASIC],
}
SECRET_FORMATS: dict[str, tuple[str, str]] = {  # a pattern, and the message for a secret that does not match it
    Security.NONE: ("", gettext_noop("This security profile has no use for a secret.")),
    Security.SIGNED: (
        r"whsec_(?:[A-Za-z0-9+/]{4}){8,22}(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?",
        gettext_noop("Give whsec_ and 24 to 64 bytes in base64."),
    ),
    Security.BEARER: (r"[!-~]+", gettext_noop("Give the token, without spaces.")),
    Security.HEADER: (r"[ -~]+", gettext_noop("Give the header's secret, on one line.")),
    Security.BASIC: (r"[^:\n]*:.+", gettext_noop("Give user:password.")),
    Security.MTLS: (
        r"(?s).*-----BEGIN .*",
        gettext_noop("Give the client certificate and its unencrypted key, as PEM."),
    ),
}


def prepare(policy: Policy, secret: str) -> str | None:
    """Check the policy and seal its secret. Returns the secret if Qapu generated it, as it is shown only once."""
    allowed = SECURITIES[policy.target_type]
    policy.security_profile = policy.security_profile or allowed[0]
    policy.headers_template = policy.headers_template or {}
    with _faults_of("target_url"):
        _check_target(policy)
    if policy.security_profile not in allowed:
        message = _("The type {type} takes {profiles}.").format(type=policy.target_type, profiles=", ".join(allowed))
        raise field_error("security_profile", message, code="not_applicable")
    # A stored secret stays with its server, or whoever may edit the policy could have it sent to their own.
    stored = Policy.objects.filter(pk=policy.pk).first()
    if not secret and stored and _server_and_profile(stored) == _server_and_profile(policy):
        secret = vault.unseal(stored.sealed_secret)
    generated = None
    if not secret and policy.security_profile == Security.SIGNED:
        secret = generated = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
    pattern, advice = SECRET_FORMATS[policy.security_profile]
    if not re.fullmatch(pattern, secret):
        raise field_error("secret", _(advice), code="bad_secret")
    with _faults_of("ca_certificate"):
        transports.tls_context(policy.ca_certificate, "")
    with _faults_of("secret"):
        transports.tls_context("", secret if policy.security_profile == Security.MTLS else "")
    with _faults_of("headers_template"):
        _check_headers(policy)
    with _faults_of("transform_profile"):
        transforms.apply(policy.transform_profile, samples.sample_event(policy))
    _check_destination_and_name(policy)
    policy.sealed_secret = vault.seal(secret)
    return generated


@contextmanager
def _faults_of(field: str) -> Iterator[None]:
    """Turn a `Fault` into a validation error of the field."""
    try:
        yield
    except Fault as fault:
        raise field_error(field, causes.translate(fault.error.message), code=fault.error.code.lower()) from None


def _server_and_profile(policy: Policy) -> tuple[str, bytes, str]:
    url = httpx.URL(policy.target_url)
    return url.scheme, url.netloc, policy.security_profile


def _check_target(policy: Policy) -> None:
    url = outbound.check_url(policy.target_url, transports.schemes_of(policy))
    if url.userinfo:
        raise Fault("BAD_URL", _("Put the user and password into the secret, where they are stored encrypted."))
    is_exposed = policy.security_profile in (Security.BEARER, Security.BASIC, Security.HEADER)
    with suppress(ValueError):
        is_exposed = is_exposed and ip_address(url.host).is_global
    if url.scheme not in transports.WITH_TLS and (is_exposed or policy.security_profile == Security.MTLS):
        raise Fault("BAD_URL", _("A secret travels only over TLS, or to a private address that is given in digits."))


def _check_headers(policy: Policy) -> None:
    headers = policy.headers_template
    if not isinstance(headers, dict) or len(headers) > MAX_HEADERS:
        message = _("Give up to {count} names with their values, as {example}.")
        raise Fault("BAD_HEADER", message.format(count=MAX_HEADERS, example='{"X-Meter": "{device_id}"}'))
    fields = ["id", "event", "device_id"]
    if policy.security_profile == Security.HEADER:
        fields.append("secret")
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,60}", name) or OWN_HEADERS.fullmatch(name.lower()):
            raise Fault("BAD_HEADER", _("{} is not a header that a policy may set.").format(repr(name[:60])))
        if not isinstance(value, str) or not re.fullmatch("[ -~]{1,1000}", value):
            raise Fault("BAD_HEADER", _("The value of {} must be one line of ASCII text.").format(name))
        if error := placeholders.find_error(value, fields):
            raise Fault("BAD_HEADER", error.messages[0])
        if re.search("authorization|api.?key|token|secret", name.lower()) and "{secret}" not in value:
            message = _("{name} would be stored in the clear; use the security profile header and {{secret}}.")
            raise Fault("BAD_HEADER", message.format(name=name))
    if "secret" in fields and not any("{secret}" in value for value in headers.values()):
        raise Fault("BAD_HEADER", _("One header must hold {secret}."))


def _check_destination_and_name(policy: Policy) -> None:
    if (policy.target_type == Policy.Type.MQ) != bool(re.fullmatch(r"[\w.:-]+(/[\w.:-]*)?", policy.destination)):
        message = _("A message queue, and nothing else, needs a queue or an exchange/key.")
        raise field_error("destination", message, code="bad_destination")
    if "/" in policy.destination and policy.target_url.lower().startswith("redis"):
        raise field_error("destination", _("Redis has no exchanges; name a queue."), code="bad_destination")
    others = Policy.objects.filter(project=policy.project_id).exclude(pk=policy.pk)
    if others.filter(name=policy.name).exists():
        raise field_error("name", _("The project has a policy of this name."), code="unique")
    if others.count() >= MAX_PER_PROJECT:
        raise ValidationError(_("A project has at most {} policies.").format(MAX_PER_PROJECT), code="too_many")


@transaction.atomic
def save(policy: Policy, by: User) -> None:
    """Call `prepare` first. Waiting deliveries are retried at once, because the change may have fixed their fault."""
    policy.updated_by, policy.resume_time = by, None
    policy.created_by_id = policy.created_by_id or by.pk
    policy.save()
    feeding.retry_waiting_now(policy)
