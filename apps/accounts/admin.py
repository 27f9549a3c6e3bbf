from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest
from knox.models import AuthToken
from unfold import forms
from unfold.admin import ModelAdmin

from apps.accounts.models import SYSTEM_ID, Project, User

admin.site.unregister([Group, AuthToken])


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin, ModelAdmin):
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = forms.AdminPasswordChangeForm
    fieldsets = [*(auth_admin.UserAdmin.fieldsets or ()), ("Messages", {"fields": ["language", "phone", "chat_id"]})]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).exclude(pk=SYSTEM_ID)


@admin.register(Group)
class GroupAdmin(auth_admin.GroupAdmin, ModelAdmin):
    pass


@admin.register(Project)
class ProjectAdmin(ModelAdmin):
    search_fields = ["name"]
