import smtplib
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend

from apps.core.envelope import Fault
from apps.notifications.models import Message

PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


def backend(url: str) -> EmailBackend:
    parts = urlsplit(url)
    if parts.scheme not in PORTS or not parts.hostname:
        raise ValueError("it is smtp://, smtp+tls:// or smtp+ssl://, then [user:password@]host[:port]")
    return EmailBackend(
        host=parts.hostname,
        port=parts.port or PORTS[parts.scheme],
        username=unquote(parts.username or ""),
        password=unquote(parts.password or ""),
        use_tls=parts.scheme == "smtp+tls",
        use_ssl=parts.scheme == "smtp+ssl",
        timeout=20,
    )


def deliver(message: Message) -> Message.Status:
    # The same id on every try lets a mail program drop the copy, if one was cut off after the server had it.
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    message_id = f"<{message.pk}.{message.create_time:%Y%m%d%H%M%S%f}@{domain}>"
    send(message.user.email, message.title, message.body, {"Message-ID": message_id})
    return Message.Status.SENT


def send(address: str, title: str, body: str, headers: dict[str, str] | None = None) -> None:
    mail = EmailMessage(title, body, to=[address], headers={"Auto-Submitted": "auto-generated", **(headers or {})})
    try:
        backend(settings.QAPU_SMTP_URL).send_messages([mail])
    except smtplib.SMTPRecipientsRefused as error:
        ((code, text),) = error.recipients.values()
        raise _refusal(code, text) from None
    except smtplib.SMTPResponseException as error:
        raise _refusal(error.smtp_code, error.smtp_error) from None
    except OSError as error:
        raise Fault("EMAIL_ERROR", f"The mail server could not be reached: {error}", retryable=True) from None


def _refusal(code: int, text: bytes | str) -> Fault:
    """In SMTP, a 4xx may pass and a 5xx is final."""
    reason = text.decode(errors="replace") if isinstance(text, bytes) else text
    return Fault("EMAIL_REFUSED", f"{code} {reason}", retryable=code < 500)
