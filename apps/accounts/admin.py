from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from knox.models import AuthToken
from unfold import forms
from unfold.admin import ModelAdmin

from apps.accounts import projects, sessions
from apps.accounts.models import SYSTEM_ID, Membership, Project, User

admin.site.unregister([Group, AuthToken])


class PasswordForm(forms.AdminPasswordChangeForm):
    def save(self, commit: bool = True) -> User:
        sessions.end_all(self.user)  # a lost phone is the usual reason for a new password
        return super().save(commit)


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin, ModelAdmin):
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = PasswordForm
    add_fieldsets = [(None, {"fields": ["username", "email", "language", "password1", "password2"]})]
    fieldsets = [*(auth_admin.UserAdmin.fieldsets or ()), (_("Messages"), {"fields": ["language", "phone", "chat_id"]})]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).exclude(pk=SYSTEM_ID).filter(is_program=False)


@admin.register(Group)
class GroupAdmin(auth_admin.GroupAdmin, ModelAdmin):
    pass


@admin.register(Project)
class ProjectAdmin(ModelAdmin):
    search_fields = ["name"]


@admin.register(Membership)
class MembershipAdmin(ModelAdmin):
    list_display = ["project", "user", "role"]
    list_select_related = ["project", "user"]
    autocomplete_fields = ["project", "user"]

    def get_readonly_fields(self, request: HttpRequest, obj: Membership | None = None) -> list[str]:
        return ["project", "user"] if obj else []

    def save_model(self, request: HttpRequest, obj: Membership, form: object, change: bool) -> None:
        projects.change_role(obj, obj.role) if change else obj.save()

    def delete_model(self, request: HttpRequest, obj: Membership) -> None:
        projects.remove_member(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Membership]) -> None:
        for membership in queryset:
            projects.remove_member(membership)
