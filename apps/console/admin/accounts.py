"""Users, groups and projects' members. Whatever takes a right away here is a handover."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from knox import admin as knox_admin
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm

from apps.accounts import sessions, staff
from apps.accounts.models import SYSTEM_ID, Membership, User
from apps.console.admin.permissions import WithPermissionsAdmin
from apps.core.admin_base import DeletedObjects, LockingAdmin
from apps.devices import ownership
from apps.handovers import people, rights

admin.site.unregister([Group, knox_admin.models.AuthToken])

RIGHTS = {"is_active", "is_staff", "is_superuser", "groups", "user_permissions"}
# With these, staff could raise their own rights, or have another person's password reset mailed to themselves.
SUPERUSER_FIELDS = ["is_staff", "is_superuser", "groups", "user_permissions", "email"]


class UserForm(UserChangeForm):
    def clean(self) -> None:
        super().clean()
        for name in ("is_active", "is_staff", "is_superuser"):
            if self.cleaned_data.get(name) is False and staff.leaves_no_superuser([self.instance]):
                self.add_error(name, staff.LAST_SUPERUSER)


class PasswordForm(AdminPasswordChangeForm):
    def save(self, commit: bool = True) -> User:
        sessions.sign_out_all(self.user)  # A lost phone is the usual reason for a new password.
        return super().save(commit)


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin, WithPermissionsAdmin, LockingAdmin):
    form = UserForm
    add_form = UserCreationForm
    change_password_form = PasswordForm
    add_fieldsets = [(None, {"fields": ["username", "email", "language", "password1", "password2"]})]
    fieldsets = [
        *(auth_admin.UserAdmin.fieldsets or ()),
        (_("Messages"), {"fields": ["language", "phone", "phone_status", "chat_id"]}),
    ]
    search_fields = [*auth_admin.UserAdmin.search_fields, "phone"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).exclude(pk=SYSTEM_ID).filter(is_program=False)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        return ["phone_status", *(SUPERUSER_FIELDS if obj and not request.user.is_superuser else [])]

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if obj and not request.user.is_superuser:  # A read-only page would show the password's whole hash.
            return [(None, {"fields": ["username"]}), *fieldsets[1:]]
        return fieldsets

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return super().has_change_permission(request, obj) and self._may_manage(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return super().has_delete_permission(request, obj) and self._may_manage(request, obj)

    def _may_manage(self, request: HttpRequest, person: Model | None) -> bool:
        is_privileged = isinstance(person, User) and (person.is_staff or person.is_superuser)
        return request.user.is_superuser or not is_privileged

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        if not request.user.is_superuser:
            raise PermissionDenied
        return super().user_change_password(request, id, form_url)

    def lock(self, row: User) -> None:
        ownership.lock_person(row)

    def save_model(self, request: HttpRequest, obj: User, form: forms.ModelForm, change: bool) -> None:
        if change and RIGHTS.intersection(form.changed_data):
            rights.lock(obj)
        if "phone" in form.changed_data:
            obj.phone_status = User.PhoneStatus.ON_RECORD
        super().save_model(request, obj, form, change)

    def save_related(self, request: HttpRequest, form: forms.ModelForm, formsets: object, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if change and RIGHTS.intersection(form.changed_data):
            people.after_change(form.instance)

    def get_deleted_objects(self, objs: Iterable[User], request: HttpRequest) -> DeletedObjects:
        """The row is anonymised and stays, so the rows that refer to it do not prevent the deletion."""
        effect = _("{}: their pumps are stopped and left without an owner, and their sites and notes are deleted")
        refused = [user for user in objs if not self.has_delete_permission(request, user)]
        reasons = [_("{} is on the staff, so only a superuser may delete them.").format(user) for user in refused]
        if not reasons and staff.leaves_no_superuser(objs):
            reasons = [str(staff.LAST_SUPERUSER)]
        return [effect.format(user) for user in objs], {}, set(), reasons

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        people.delete_account(obj)


@admin.register(Group)
class GroupAdmin(auth_admin.GroupAdmin, WithPermissionsAdmin):
    """Only a superuser may change groups, because anyone else could give their own group every permission."""

    def has_add_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return request.user.is_superuser

    has_change_permission = has_delete_permission = has_add_permission

    def save_related(self, request: HttpRequest, form: forms.ModelForm, formsets: object, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        for user in User.objects.filter(groups=form.instance, is_active=True):
            people.after_change(user)

    def delete_model(self, request: HttpRequest, obj: Group) -> None:
        members = list(User.objects.filter(groups=obj, is_active=True))
        obj.delete()
        for user in members:
            people.after_change(user)


class MembershipForm(forms.ModelForm):
    current_user: User

    def clean(self) -> None:
        super().clean()
        member = self.instance.user if self.instance.pk else self.cleaned_data.get("user")
        if member and not staff.may_give_role(self.current_user, member):
            raise forms.ValidationError(staff.GRANT_TO_SELF)
        if member and member.is_program and self.cleaned_data.get("role") in ("admin", "member"):
            raise forms.ValidationError({"role": _("An API key is an operator or a viewer.")})


@admin.register(Membership)
class MembershipAdmin(LockingAdmin):
    form = MembershipForm
    list_display = ["project", "user", "role"]
    readonly_once_saved = ["project", "user"]
    search_fields = ["user__username", "user__first_name", "user__last_name", "project__name"]
    ordering = ["project", "id"]

    def lock(self, row: Membership) -> None:
        ownership.lock_person(row.user)

    def save_model(self, request: HttpRequest, obj: Membership, form: MembershipForm, change: bool) -> None:
        if change:
            people.change_role(obj, obj.role)
        else:
            obj.save()

    def delete_model(self, request: HttpRequest, obj: Membership) -> None:
        people.remove_member(obj)
