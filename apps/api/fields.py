"""Serializer fields that several routes share."""

import copy
from collections.abc import Callable
from typing import Any, NoReturn

from django.db.models import Model, QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied

from apps.accounts import staff
from apps.accounts.models import User
from apps.api import permissions


class DeviceIdField(serializers.CharField):
    def __init__(self, *, required: bool = True, allow_null: bool = False, help_text: str | None = None) -> None:
        super().__init__(max_length=21, required=required, allow_null=allow_null, help_text=help_text)

    def to_internal_value(self, data: str) -> str:
        return super().to_internal_value(data).upper()


class TranslatedField(serializers.CharField):
    """A stored label. A built-in one is in the catalogue, and any other stays as it is."""

    def to_representation(self, value: str) -> str:
        return gettext(value)


def list_of(child: serializers.Serializer, **options: Any) -> serializers.ListSerializer:
    return serializers.ListSerializer(child=child, **options)


class ReferenceField(serializers.PrimaryKeyRelatedField):
    """An id from among `choices_for(user)`. Another person's id gets the same answer as one that does not exist."""

    default_error_messages = {"does_not_exist": _("There is none with this id.")}

    def __init__(self, model: type[Model], choices_for: Callable[[User], QuerySet] | None = None, **kwargs: Any):
        self.model = model
        self.choices_for = choices_for
        is_numbered = model._meta.pk.get_internal_type().endswith("AutoField")
        key = serializers.IntegerField() if is_numbered else serializers.CharField()
        super().__init__(queryset=model._default_manager.all(), pk_field=key, **kwargs)

    def get_queryset(self) -> QuerySet | None:
        return self.choices_for(self.context["request"].user) if self.choices_for else super().get_queryset()

    def fail(self, key: str, **kwargs: object) -> NoReturn:
        if key == "does_not_exist" and self.choices_for:
            permissions.refuse_if_visible(self.context["request"].user, self.model, kwargs["pk_value"])
        super().fail(key, **kwargs)


def active_people(caller: User) -> QuerySet[User]:
    return User.objects.filter(is_active=True, is_program=False)


class GranteeField(ReferenceField):
    """The person who is to get a role."""

    def __init__(self, *, required: bool = True) -> None:
        super().__init__(User, active_people, required=required)

    def to_internal_value(self, data: object) -> User:
        person = super().to_internal_value(data)
        if not staff.may_give_role(self.context["request"].user, person):
            raise PermissionDenied(staff.GRANT_TO_SELF)
        return person


class ModelCleanSerializer(serializers.ModelSerializer):
    # This also runs the model's own `clean`, as the admin does.
    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        model: type[Model] = self.Meta.model
        draft = copy.copy(self.instance) if self.instance else model(**self.context.get("from_path", {}))
        for name, value in attrs.items():
            setattr(draft, name, value)
        draft.clean()
        return attrs
