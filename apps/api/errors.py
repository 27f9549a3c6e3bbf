"""Gives every error of the API one shape: a code, a message and details."""

from collections.abc import Iterator, Mapping

from django.core.exceptions import ObjectDoesNotExist
from django.core.exceptions import ValidationError as ModelValidationError
from django.db import IntegrityError
from django.http import Http404, HttpRequest, JsonResponse
from django.utils.translation import gettext as _
from rest_framework import exceptions, serializers
from rest_framework.response import Response
from rest_framework.views import exception_handler

from apps.blocks.content import Damaged
from apps.blocks.events import report
from apps.codes.limits import LimitReached
from apps.commands.models import Reason
from apps.commands.safety import Refused
from apps.core import sql
from apps.core.envelope import Conflict, Fault


def error_body(code: str, message: str, details: Mapping[str, object] | None = None) -> dict[str, object]:
    return {"code": code, "message": message, "details": details or {}}


def fault_body(fault: Fault) -> dict[str, object]:
    return error_body(fault.error.code, fault.error.message, fault.details)


def handle(exception: Exception, context: dict[str, object]) -> Response | None:
    if isinstance(exception, LimitReached):
        return Response(fault_body(exception), 429, headers={"Retry-After": str(exception.seconds)})
    if isinstance(exception, Damaged):
        report(exception)
        return Response(fault_body(exception), 500)
    if isinstance(exception, Fault):
        return Response(fault_body(exception), _status_of(exception))
    if sql.is_outage(exception):
        return Response(error_body("UNAVAILABLE", _("The database is not available.")), 503)
    if isinstance(exception, IntegrityError):
        return Response(error_body("CONFLICT", _("Another request changed the same thing at the same moment.")), 409)
    if isinstance(exception, ObjectDoesNotExist):
        return Response(error_body("NOT_FOUND", _("Another request has just deleted this.")), 404)
    if isinstance(exception, Http404):  # Django's own message names a model, and is not translated
        return Response(error_body("NOT_FOUND", _("There is none with this id.")), 404)
    if isinstance(exception, ModelValidationError | exceptions.ValidationError):
        return Response(_invalid_body(serializers.as_serializer_error(exception)), 400)
    if response := exception_handler(exception, context):
        details = {"retry_after_sec": int(response["Retry-After"])} if "Retry-After" in response else {}
        response.data = error_body(response.data["detail"].code.upper(), response.data["detail"], details)
    return response


def _status_of(fault: Fault) -> int:
    if isinstance(fault, Refused) and fault.reason in (Reason.FORBIDDEN, Reason.SYSTEM_ONLY):
        return 403
    return 409 if isinstance(fault, Conflict | Refused) else 400


def _invalid_body(errors: object) -> dict[str, object]:
    """`details` has each field's message, and `field_codes` the code of its first error."""
    details: dict[str, str] = {}
    codes: dict[str, str] = {}
    for field, error in _flatten(errors, path=""):
        details[field] = f"{details.get(field, '')} {error}".lstrip()
        codes.setdefault(field, (error.code or "invalid").upper())
    message = " ".join(f"{field}: {text}" if field else text for field, text in details.items())
    details.pop("", None)
    codes.pop("", None)
    return error_body("INVALID", message, details) | {"field_codes": codes}


def _flatten(errors: object, path: str) -> Iterator[tuple[str, exceptions.ErrorDetail]]:
    """Yield each error with its field's path, such as `rules.0.threshold`. The whole body's path is empty."""
    if isinstance(errors, exceptions.ErrorDetail):
        yield path, errors
    elif isinstance(errors, dict):
        for name, inner in errors.items():
            yield from _flatten(inner, path if name == "non_field_errors" else f"{path}.{name}".removeprefix("."))
    elif isinstance(errors, list):
        for index, inner in enumerate(errors):
            yield from _flatten(inner if isinstance(inner, str) else {index: inner}, path)


def bad_request(request: HttpRequest, exception: Exception) -> JsonResponse:
    message = _("The request is malformed, or names a host that is not in QAPU_ALLOWED_HOSTS.")
    return JsonResponse(error_body("BAD_REQUEST", message), status=400)


def not_found(request: HttpRequest, exception: Exception) -> JsonResponse:
    message = _("There is nothing here. API routes have no trailing slash.")
    return JsonResponse(error_body("NOT_FOUND", message), status=404)


def locked_out(request: HttpRequest, *args: object) -> JsonResponse:
    body = error_body("LOGIN_LOCKED", _("Too many failed logins. Try again in 15 minutes."), {"retry_after_sec": 900})
    return JsonResponse(body, status=429, headers={"Retry-After": "900"})
