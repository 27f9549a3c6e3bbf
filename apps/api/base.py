"""The base views. Whatever holds for every route is applied here, and nowhere else.

A request that writes runs in one transaction, which `AuditMiddleware` rolls back if the reply is an error.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet
from django.http import Http404
from django.utils.translation import gettext as _
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers, viewsets
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission, IsAuthenticated
from rest_framework.request import Request

from apps.accounts.models import User
from apps.api import heavy_reads, language, permissions, unknown_input
from apps.api.authentication import user_of
from apps.api.idempotency import IdempotentView
from apps.devices import ownership

M = TypeVar("M", bound=Model)
V = TypeVar("V", bound=type)
VERBS = {
    "list": "List",
    "create": "Add to",
    "retrieve": "Read one of",
    "update": "Replace one of",
    "partial_update": "Change one of",
    "destroy": "Delete one of",
}


class View(IdempotentView):
    # This is a comment because a docstring would become the description of every route in the schema.
    permission_classes: Sequence[type[BasePermission]] = [IsAuthenticated]
    http_method_names = ["get", "head", "post", "patch", "delete"]
    staff_permissions: permissions.Declaration  # every view that needs a login declares these
    locks_caller = False  # true for a view that saves the caller, or something that must end with their rights
    sends_commands = False  # true for a view whose writes have a rate limit of their own
    shows_secrets = False  # true for a view whose replies to a GET must not be compressed
    is_heavy = False  # true for a view whose work grows with a device's history

    @property
    def user(self) -> User:
        return user_of(self.request)

    def perform_authentication(self, request: Request) -> None:
        language.activate(request, default=settings.LANGUAGE_CODE)
        if not request.user.is_authenticated:
            return
        if request.method in SAFE_METHODS:
            self.user.note_use()
        elif self.locks_caller:
            request.user = ownership.lock_person(self.user)
            if not request.user.is_active:
                raise AuthenticationFailed(_("This account is deactivated or deleted."))
        language.activate(request, default=self.user.language)
        permissions.apply_staff_permissions(request)

    def initial(self, request: Request, *args: object, **kwargs: object) -> None:
        super().initial(request, *args, **kwargs)
        if request.method not in self.allowed_methods:
            return  # DRF answers with a 405
        unknown_input.refuse(self)
        if self.is_heavy:
            method = str(request.method).lower()
            in_slot = heavy_reads.slot(self.user.pk)
            setattr(self, method, in_slot(getattr(self, method)))

    def read_body(self, serializer_class: type[serializers.Serializer]) -> dict[str, Any]:
        serializer = serializer_class(data=self.request.data, context={"request": self.request})
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data

    def read_query(self, serializer_class: type[serializers.Serializer], **context: object) -> dict[str, Any]:
        serializer = serializer_class(data=self.request.query_params, context=context)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data


class PersonalView(View):
    # These routes are about a person's own account, so they are closed to API keys and give staff nothing more.
    permission_classes = [permissions.IsPerson]
    staff_permissions = permissions.OWN_ROLES_ONLY


class ViewSet(View, viewsets.GenericViewSet[M]):
    lookup_field = "id"
    lookup_value_converter = "int"
    filter_backends = [DjangoFilterBackend]
    swagger_fake_view = False  # true while the schema is made, when there is no request

    def __init_subclass__(cls) -> None:
        """A view that sets no `queryset` of its own starts from all rows of its serializer's model."""
        if cls.queryset is None and (meta := getattr(cls.serializer_class, "Meta", None)):
            cls.queryset = meta.model.objects.all()

    def restrict(self, queryset: QuerySet[M]) -> QuerySet[M]:
        """Return the rows that the caller may see. A view that does not override this shows none."""
        return queryset.none()

    def get_queryset(self) -> QuerySet[M]:
        return self.restrict(super().get_queryset())

    def get_object(self) -> M:
        try:
            return super().get_object()
        except Http404:
            permissions.refuse_if_visible(self.user, super().get_queryset().model, self.kwargs[self.lookup_field])
            raise


class StaffViewSet(mixins.ListModelMixin, ViewSet[M]):
    permission_classes = [permissions.IsStaff]

    def restrict(self, queryset: QuerySet[M]) -> QuerySet[M]:
        return queryset


def summarise(things: str) -> Callable[[V], V]:
    """Give a view set's usual actions a summary in the schema, unless they have one."""

    def decorate(viewset: V) -> V:
        plain = [name for name in VERBS if hasattr(viewset, name) and not hasattr(getattr(viewset, name), "kwargs")]
        return extend_schema_view(**{name: extend_schema(summary=f"{VERBS[name]} {things}") for name in plain})(viewset)

    return decorate
