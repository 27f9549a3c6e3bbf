"""The audit trail: every request by which a person changes something is recorded in that change's transaction."""

import re
from collections.abc import Callable

from django.db import DatabaseError, IntegrityError, InterfaceError, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import translation
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from apps.accounts import events
from apps.core import sql
from apps.core.envelope import Cause, printable
from apps.core.publishing import publish_all

HIDDEN = "…"
# These hold secrets, or personal data that must not outlast its account.
PRIVATE_FIELDS = re.compile(
    "password|token|code|url|csrf|secret|headers|content|email|phone|chat_id|(user|first_|last_)name"
    "|address|latitude|longitude"
)
PRIVATE_PATHS = ("/v1/me", "/v1/auth/", "/v1/users", "/v1/notes")  # only the names of their fields are recorded
DEVICE_LISTS = ("devices", "_selected_action")  # each device's owner reads the record, and must not see the others
PAYMENT_PATHS = re.compile(r"/v1/projects/\d+/payments|/admin/billing/payment/")  # a note goes with its member
LOGIN_PATHS = ("/v1/auth/login", "/admin/login/")  # these must commit their count of failed logins
MAX_ITEMS = 100


class AuditMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method in ("GET", "HEAD", "OPTIONS"):
            return self.get_response(request)
        try:
            with transaction.atomic():
                response = self.get_response(request)
                counts_failures = request.path in LOGIN_PATHS or hasattr(request, "commits_despite_error")
                if response.status_code >= 400 and not counts_failures:
                    transaction.set_rollback(True)
                elif _has_changed_something(request, response):
                    _record_change(request, response)
                return response
        except IntegrityError:  # foreign keys are checked at the commit, after the view has returned
            return _error(request, 409, "CONFLICT", _("Another request changed the same thing at the same moment."))
        except (DatabaseError, InterfaceError) as error:
            if not sql.is_outage(error):
                raise
            return _error(request, 503, "UNAVAILABLE", _("The database is not available."))


def _error(request: HttpRequest, status: int, code: str, message: Promise) -> JsonResponse:
    with translation.override(request.LANGUAGE_CODE):  # the API may have set this to the user's own language
        body = {"code": code, "message": message, "details": {}}
        return JsonResponse(body, status=status, headers={"Content-Language": request.LANGUAGE_CODE})


def _has_changed_something(request: HttpRequest, response: HttpResponse) -> bool:
    if not request.user.is_authenticated or response.status_code >= 400 or "Idempotent-Replayed" in response:
        return False
    if request.path.startswith("/admin/"):
        if (getattr(response, "context_data", None) or {}).get("changes_nothing"):
            return False
        # The admin answers a saved form with a redirect, and an invalid one with a 200.
        return response.status_code in (201, 302) or "action" in request.POST or "yes" in request.POST
    return not request.path.endswith(("/preview", "/stream/tickets"))


def add_devices(request: object, *device_ids: str) -> None:
    """Record this request's change, if it makes one, in these devices' trails. The request is Django's or DRF's."""
    django_request = getattr(request, "_request", request)
    vars(django_request).setdefault("audited_devices", set()).update(device_ids)


def commit_despite_error(request: object) -> None:
    """For a request that has changed nothing but a count of failures. The request is Django's or DRF's."""
    vars(getattr(request, "_request", request))["commits_despite_error"] = True


def _record_change(request: HttpRequest, response: HttpResponse) -> None:
    url_arguments = request.resolver_match.kwargs if request.resolver_match else {}
    sent = getattr(request, "parsed_body", {})
    if request.path.startswith("/admin/"):
        sent = dict(request.POST.lists())
        add_devices(request, *request.POST.getlist("device"), *request.POST.getlist("devices"))
    if request.path.startswith("/admin/devices/device/"):
        add_devices(request, *request.POST.getlist("_selected_action"))
        if "object_id" in url_arguments:
            add_devices(request, url_arguments["object_id"])
    if isinstance(sent, dict):
        is_private = request.path.startswith(PRIVATE_PATHS)
        hidden = [*DEVICE_LISTS, "note"] if PAYMENT_PATHS.match(request.path) else DEVICE_LISTS
        sent = sent | {name: HIDDEN for name in sent if is_private or name in hidden}

    reply = getattr(response, "data", None)
    row_id = url_arguments.get("id") or (reply.get("id") if isinstance(reply, dict) else None)
    path = printable(request.path, 200)
    fields = _redact(sent)
    causes = [Cause.of_device(printable(name, 21)) for name in sorted(getattr(request, "audited_devices", ()))]
    publish_all(
        events.Changed(cause, by=request.user.pk, method=request.method, path=path, id=row_id, fields=fields)
        for cause in causes or [Cause()]
    )


def _redact(content: object, depth: int = 4) -> object:
    """Return a copy that has no secrets, is limited in size, and holds only what jsonb accepts."""
    if isinstance(content, dict) and depth:
        return {
            printable(name, 60): HIDDEN if PRIVATE_FIELDS.search(name) else _redact(value, depth - 1)
            for name, value in list(content.items())[:MAX_ITEMS]
        }
    if isinstance(content, list) and depth:
        return [_redact(value, depth - 1) for value in content[:MAX_ITEMS]]
    return content if isinstance(content, int | float | None) else printable(str(content), 200)
