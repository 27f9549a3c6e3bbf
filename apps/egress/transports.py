"""Sends a delivery's bytes to its partner, with the policy's credentials and only to a checked address."""

import base64
import ssl
import tempfile
from functools import lru_cache
from typing import Any

import kombu
from django.utils import timezone
from django.utils.translation import gettext
from standardwebhooks import Webhook

from apps.core import outbound
from apps.core.envelope import Fault
from apps.egress import samples, vault
from apps.egress.models import Delivery, Policy
from apps.notifications import placeholders

Security = Policy.Security
BROKER_PORTS = {"amqp": 5672, "amqps": 5671, "redis": 6379}
WITH_TLS = ("https", "amqps")


def schemes_of(policy: Policy) -> list[str]:
    return list(BROKER_PORTS) if policy.target_type == Policy.Type.MQ else ["http", "https"]


@lru_cache(maxsize=32)
def tls_context(authority: str, identity: str) -> ssl.SSLContext:
    if not (authority or identity):
        return outbound.tls()
    try:
        context = ssl.create_default_context(cadata=authority or None)
        if identity:
            with tempfile.NamedTemporaryFile("w") as file:  # `ssl` reads a key only from a file
                file.write(identity)
                file.flush()
                context.load_cert_chain(file.name, password="")
    except (ssl.SSLError, ValueError, TypeError) as error:
        raise Fault("BAD_CERTIFICATE", gettext("This PEM text cannot be used: {}").format(error)) from None
    return context


def deliver(delivery: Delivery) -> str:
    """What the partner answered, or a `Fault`. Neither holds the secret, even if the partner echoes it."""
    policy = delivery.policy
    secret = vault.unseal(policy.sealed_secret)

    def redact(text: str) -> str:
        for form in filter(None, (_base64(secret), secret, secret.partition(":")[2])):
            text = text.replace(form, "…")
            if len(form) > 8 and (cut := text.find(form[:8])) >= 0:  # a reply is cut short, perhaps within the secret
                text = f"{text[:cut]}…"
        return text

    send = _publish if policy.target_type == Policy.Type.MQ else _call
    try:
        return redact(send(delivery, secret))
    except Fault as fault:
        fault.error.message = redact(fault.error.message)
        raise


def _base64(secret: str) -> str:
    return base64.b64encode(secret.encode()).decode()


def _headers(delivery: Delivery, secret: str) -> dict[str, str]:
    policy = delivery.policy
    device_id = delivery.device_id or samples.DEVICE["id"]
    fields = {"id": delivery.message_id, "event": policy.source_event, "device_id": device_id, "secret": secret}
    return {name.title(): placeholders.render(value, fields) for name, value in policy.headers_template.items()}


def _call(delivery: Delivery, secret: str) -> str:
    policy = delivery.policy
    message_id, now = str(delivery.message_id), timezone.now()
    headers = {"Content-Type": "application/json", "Idempotency-Key": message_id} | _headers(delivery, secret)
    match policy.security_profile:
        case Security.SIGNED:
            headers["webhook-id"], headers["webhook-timestamp"] = message_id, str(int(now.timestamp()))
            headers["webhook-signature"] = Webhook(secret).sign(message_id, now, delivery.body)
        case Security.BEARER:
            headers["Authorization"] = f"Bearer {secret}"
        case Security.BASIC:
            headers["Authorization"] = f"Basic {_base64(secret)}"
    context = tls_context(policy.ca_certificate, secret if policy.security_profile == Security.MTLS else "")
    return outbound.post(policy.target_url, delivery.body.encode(), headers, policy.method, context)


def _publish(delivery: Delivery, secret: str) -> str:
    policy, seconds = delivery.policy, outbound.TIMEOUT_SECONDS
    url = outbound.check_url(policy.target_url, schemes_of(policy))
    user, _, password = secret.partition(":")
    address = outbound.resolve(url)[0]
    limits = ("read_timeout", "write_timeout", "socket_timeout", "socket_connect_timeout")
    trust = {"cadata": policy.ca_certificate or None, "check_hostname": True}
    # py-amqp sets its time-out after wrapping the socket, so the handshake has to wait until then.
    wrapping = {"context": trust, "server_hostname": url.raw_host.decode(), "do_handshake_on_connect": False}
    tls: Any = wrapping if url.scheme in WITH_TLS else False  # kombu's stubs allow only a bool
    connection = kombu.Connection(
        hostname=f"[{address}]" if address.version == 6 and url.scheme != "redis" else str(address),
        port=url.port or BROKER_PORTS[url.scheme],
        transport="redis" if url.scheme == "redis" else "amqp",
        virtual_host=url.path.removeprefix("/") or "/",
        userid=user or None,
        password=password or None,
        ssl=tls,
        connect_timeout=seconds,
        transport_options={"confirm_publish": True, "max_retries": 0, **dict.fromkeys(limits, seconds)},
    )
    exchange, _, key = policy.destination.rpartition("/")  # Without an exchange, the key is a queue's name.
    errors: list[Exception] = []
    try:
        with connection:
            on_return = None if url.scheme == "redis" else lambda error, *_: errors.append(error)
            connection.Producer(on_return=on_return).publish(
                delivery.body.encode(),
                exchange=exchange,
                routing_key=key,
                headers=_headers(delivery, secret),
                content_type="application/json",
                content_encoding="utf-8",
                message_id=str(delivery.message_id),
                delivery_mode=2,
                mandatory=True,  # or a message that no queue takes is confirmed, and dropped
                confirm_timeout=seconds,
            )
    except Exception as error:  # kombu lets each transport's own exceptions through
        errors.append(error)
    if errors:
        raise outbound.Unavailable("UNREACHABLE", f"{url.host} did not take the message: {errors[0]!r}")
    return "Published."
