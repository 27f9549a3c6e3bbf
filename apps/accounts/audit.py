"""The audit trail: every request by which a person changes something is recorded in that change's transaction."""

import re
from collections.abc import Callable
from typing import Any

from django.db import DatabaseError, IntegrityError, InterfaceError, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse

from apps.accounts import events
from apps.core import sql
from apps.core.envelope import Cause, printable
from apps.core.publishing import publish_all

# Secrets, and what must go when its person deletes their account
UNKEPT = re.compile("password|token|code|url|csrf|secret|headers|content|email|phone|chat_id|(user|first_|last_)name")
PERSONAL = ("/v1/me", "/v1/auth/", "/v1/users", "/v1/notes")  # for these only the fields' names are kept
LOGINS = ("/v1/auth/login", "/admin/login/")  # a failed one is counted; any other refusal changes nothing
LISTS = ("devices", "_selected_action")
MOST_ITEMS = 100


class AuditMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method in ("GET", "HEAD", "OPTIONS") or request.path == "/" or request.path.startswith("/v1/ingest"):
            return self.get_response(request)
        try:
            with transaction.atomic():
                response = self.get_response(request)
                if response.status_code >= 400 and request.path not in LOGINS:
                    transaction.set_rollback(True)
                elif _has_changed_something(request, response):
                    _record(request, response)
                return response
        except IntegrityError:  # foreign keys are checked at the commit, which is past the view's own handling
            message = "Another request changed the same thing at the same moment."
            return JsonResponse({"code": "CONFLICT", "message": message, "details": {}}, status=409)
        except (DatabaseError, InterfaceError) as error:
            if not sql.is_outage(error):
                raise
            return JsonResponse(
                {"code": "UNAVAILABLE", "message": "The database is not available.", "details": {}}, status=503
            )


def _has_changed_something(request: HttpRequest, response: HttpResponse) -> bool:
    if not request.user.is_authenticated or response.status_code >= 400:
        return False
    # The admin answers a saved form with a redirect, and one with errors with the form again.
    return (
        response.status_code in (201, 302) or "action" in request.POST or "yes" in request.POST
        if request.path.startswith("/admin/")
        else not request.path.endswith("/preview")
    )


def concerns(request: Any, *device_ids: str) -> None:
    """Have this request's change, if it makes one, show in these devices' trails."""
    plain = getattr(request, "_request", request)
    plain.audited_devices = {*getattr(plain, "audited_devices", ()), *device_ids}


def _record(request: HttpRequest, response: HttpResponse) -> None:
    names = request.resolver_match.kwargs if request.resolver_match else {}
    sent, answered = getattr(request, "parsed_body", {}), getattr(response, "data", None)
    if request.path.startswith("/admin/"):
        sent = dict(request.POST.lists())
        concerns(request, *request.POST.getlist("device"), *request.POST.getlist("devices"))
        if request.path.startswith("/admin/devices/device/"):
            concerns(request, *filter(None, [names.get("object_id")]), *request.POST.getlist("_selected_action"))
    if isinstance(sent, dict):  # each device's owner reads this, and is not to learn of the others
        sent = {
            name: "…" if request.path.startswith(PERSONAL) or name in LISTS else value for name, value in sent.items()
        }
    row_id = names.get("id") or (answered.get("id") if isinstance(answered, dict) else None)
    path = printable(request.path, 200)
    fields = _safe(sent)
    device_ids = [printable(name, 21) for name in sorted(getattr(request, "audited_devices", ()))]
    causes = [Cause.of_device(name) for name in device_ids] or [Cause()]
    publish_all(
        events.Changed(cause, by=request.user.pk, method=request.method, path=path, id=row_id, fields=fields)
        for cause in causes
    )


def _safe(content: Any, depth: int = 4) -> Any:
    """Bounded, fit for jsonb, and without secrets."""
    if isinstance(content, dict) and depth:
        items = list(content.items())[:MOST_ITEMS]
        return {printable(name, 60): "…" if UNKEPT.search(name) else _safe(value, depth - 1) for name, value in items}
    if isinstance(content, list) and depth:
        return [_safe(value, depth - 1) for value in content[:MOST_ITEMS]]
    return content if content is None or isinstance(content, bool | int | float) else printable(str(content), 200)
