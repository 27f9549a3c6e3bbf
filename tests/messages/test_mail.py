import ssl

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from apps.accounts.models import User
from apps.actions.models import StepRun
from apps.core.envelope import Fault
from apps.core.models import DeadLetter
from apps.notifications.channels import email
from apps.notifications.models import Message
from qapu_project.launcher.listeners import free_address
from tests.support.parties import Mailbox


def test_an_email_is_retried_with_the_same_id_until_the_server_takes_it(qapu, farmer, tell, mailbox):
    mailbox.refusals = ["451 Try later"]
    message = tell("email")
    assert message.status == "failed"
    assert message.error == "451 Try later"
    qapu.wait(seconds=5)
    (mail,) = mailbox.mails
    assert Message.objects.get().status == "sent"
    assert mail["To"] == farmer.user.email
    assert mail["Subject"] == "Reminder: Şanlıurfa"
    assert mail["Message-ID"].startswith(f"<{message.pk}.")


def test_an_address_that_the_server_rejects_is_a_dead_letter_at_once(tell, mailbox):
    mailbox.refusals = ["550 No such user"]
    assert tell("email").status == "failed"
    assert DeadLetter.objects.get().queue == "qapu.dlq.email"


def test_a_person_without_an_address_is_never_shown_as_notified(pump, mailbox):
    User.objects.update(email="")
    pump.watch(("VRMS_R", ">", 250), actions=[{"channel": "email"}])
    pump.send_status(VRMS_R=260)
    assert Message.objects.get().status == "no_address"
    assert StepRun.objects.get().status == "skipped"
    assert mailbox.mails == []


@pytest.mark.parametrize(
    ("step", "reply", "is_retried"),
    [("MAIL", "553 Not your address", False), ("DATA", "452 Out of room", True), ("DATA", "554 Spam", False)],
)
def test_a_refusal_at_any_step_is_retried_only_if_it_is_a_4xx(settings, step, reply, is_retried):
    async def refuse(*_):
        return reply

    mailbox = Mailbox()
    setattr(mailbox, f"handle_{step}", refuse)
    settings.QAPU_SMTP_URL = mailbox.url
    with mailbox, pytest.raises(Fault) as raised:
        email.send("ayse@example.com", "Title", "Body")
    assert raised.value.error.message == reply
    assert raised.value.error.retryable == is_retried


@pytest.fixture
def secure_mailbox(monkeypatch, tmp_path):
    """A server that takes mail only after STARTTLS and a login."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))

    def check_login(server, session, envelope, mechanism, login):
        return AuthResult(success=tuple(login) == (b"qapu", b"p@ss"), handled=False)

    mailbox = Mailbox()
    mailbox.address = free_address()
    options = {"tls_context": context, "require_starttls": True, "auth_required": True, "authenticator": check_login}
    port = int(mailbox.address.rpartition(":")[2])
    mailbox.server = Controller(mailbox, hostname="127.0.0.1", port=port, server_hostname="mail", **options)
    with mailbox:
        yield mailbox


def test_mail_goes_over_tls_with_a_login(secure_mailbox, settings):
    settings.QAPU_SMTP_URL = f"smtp+tls://qapu:p%40ss@{secure_mailbox.address}"
    email.send("ayse@example.com", "Işık", "Güç kesildi.")
    assert secure_mailbox.mails[0].get_content().strip() == "Güç kesildi."


def test_a_wrong_password_is_not_tried_again(secure_mailbox, settings):
    settings.QAPU_SMTP_URL = f"smtp+tls://qapu:wrong@{secure_mailbox.address}"
    with pytest.raises(Fault, match="535") as raised:
        email.send("ayse@example.com", "Title", "Body")
    assert not raised.value.error.retryable


def test_the_password_is_not_sent_to_a_server_with_an_unknown_certificate(secure_mailbox, settings, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    settings.QAPU_SMTP_URL = f"smtp+tls://qapu:p%40ss@{secure_mailbox.address}"
    with pytest.raises(Fault, match="CERTIFICATE_VERIFY_FAILED"):
        email.send("ayse@example.com", "Title", "Body")
